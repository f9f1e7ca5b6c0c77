"""Reading `pytorch_model.bin`, for checkpoints without safetensors weights."""

import zipfile
from pathlib import Path

import numpy as np

from common.errors import InputError, require_extra

# In earlier versions, a crafted file can execute code despite `weights_only=True` (CVE-2025-32434).
_MIN_PYTORCH_VERSION = "2.6"


def require_pytorch(checkpoint_name: str) -> None:
    """Raise `InputError`, naming `checkpoint_name`, unless a PyTorch version that unpickles safely is installed."""
    message_prefix = f"The checkpoint {checkpoint_name} has no model.safetensors, and reading pytorch_model.bin"
    require_extra("torch", "torch", message_prefix)
    import torch

    if torch.__version__ < _MIN_PYTORCH_VERSION:  # A TorchVersion compares as a version, not as a string.
        raise InputError(f'{message_prefix} needs a newer torch. Run: pip install "torch>={_MIN_PYTORCH_VERSION}"')


class PyTorchFile:
    """A state dict with the interface of `TensorFile`. It is unpickled with `weights_only=True`."""

    def __init__(self, path: Path) -> None:
        import torch

        # Only the zip format of PyTorch 1.6 and later can be memory-mapped.
        state_dict = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        self._tensors = {name: tensor.detach() for name, tensor in state_dict.items() if torch.is_tensor(tensor)}

    def get_names(self) -> list[str]:
        return sorted(self._tensors)

    def get_shape(self, name: str) -> list[int]:
        return list(self._tensors[name].shape)

    def read_tensor(self, name: str) -> np.ndarray:
        return self._tensors[name].float().numpy().copy()

    def read_rows(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._tensors[name][rows.astype(np.int64)].float().numpy()
