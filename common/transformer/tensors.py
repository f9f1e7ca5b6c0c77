"""Reading and writing safetensors files without holding them in memory."""

import json
import math
import threading
import weakref
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from safetensors import safe_open

_FLOAT_DTYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}


class TensorFile:
    """Reads tensors from `path` as float32. The file stays open, so it remains readable after it is deleted."""

    def __init__(self, path: Path) -> None:
        self._tensors = safe_open(path, "numpy", backend="pread")
        self._file, self._lock = path.open("rb", buffering=0), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._header = json.loads(self._file.read(int.from_bytes(self._file.read(8), "little")))
        self._data_start = self._file.tell()

    def get_names(self) -> list[str]:
        return self._tensors.keys()

    def get_shape(self, name: str) -> list[int]:
        return self._header[name]["shape"]

    def read_tensor(self, name: str) -> np.ndarray:
        return self._tensors.get_tensor(name).astype(np.float32, copy=False)

    def read_rows(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Return `rows` of the matrix `name`. `safetensors` slices read or map the full matrix, up to a gigabyte."""
        entry = self._header[name]
        values = np.empty((len(rows), entry["shape"][1]), _FLOAT_DTYPES[entry["dtype"]])
        if not len(rows):
            return values.astype(np.float32)
        row_size, buffer = values[0].nbytes, values.view(np.uint8).reshape(-1).data
        # Each run of consecutive rows is one read.
        run_starts = np.r_[0, np.flatnonzero(np.diff(rows) != 1) + 1]
        file_offsets = self._data_start + entry["data_offsets"][0] + rows[run_starts].astype(np.int64) * row_size
        buffer_offsets = [*(run_starts * row_size).tolist(), len(buffer)]
        with self._lock:
            for file_offset, (start, end) in zip(file_offsets.tolist(), pairwise(buffer_offsets), strict=True):
                self._file.seek(file_offset)
                if self._file.readinto(buffer[start:end]) != end - start:
                    raise OSError(f"{self._file.name} ended inside the requested rows of {name}.")
        return values.astype(np.float32, copy=False)


class ChunkedTensor(NamedTuple):
    """A tensor's shape, and its rows in one or more arrays."""

    shape: tuple[int, ...]
    arrays: Iterable[np.ndarray]


def write_tensors(path: Path, tensors: dict[str, ChunkedTensor]) -> None:
    """Write `tensors` to `path` as float32, one chunk at a time. `safetensors` would hold them all in memory."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + 4 * math.prod(tensor.shape)
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, end]}
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    with path.open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for tensor in tensors.values():
            for array in tensor.arrays:
                file.write(np.ascontiguousarray(array, "<f4").data)
