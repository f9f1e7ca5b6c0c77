"""Naming the device that a run trains on, and diagnosing an NVIDIA GPU that it cannot use."""

import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from common.training.backend import start_quietly

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR_ID = "0x10de"
DISPLAY_CLASS_PREFIX = "0x03"
NVIDIA_SMI_TIMEOUT_SECONDS = 10

# CUDA 12 builds also run on newer drivers, and on GPUs that CUDA 13 has dropped.
_INSTALL_COMMANDS = {"tensorflow": 'pip install "tensorflow[and-cuda]"', "jax": 'pip install "jax[cuda12]"'}
_BACKEND_NAMES = {"tensorflow": "TensorFlow", "jax": "JAX"}


def get_gpu_names() -> list[str]:
    """Return the names of the GPUs that Keras can use. This imports Keras and its back end."""
    start_quietly()
    from common.training import devices

    return devices.get_gpu_names()


def get_backend() -> str:
    """Return the name of the Keras back end. This imports it."""
    start_quietly()
    import keras

    return keras.backend.backend()


def describe_device(gpu_names: list[str], core_count: int) -> str:
    """Return a summary of `gpu_names`, or of the CPU and its `core_count` if there are none."""
    if not gpu_names:
        return f"CPU, {core_count} {'core' if core_count == 1 else 'cores'}"
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in Counter(gpu_names).items())


def diagnose_unused_gpu(backend: str) -> str | None:
    """For a `backend` that found no GPU, return a warning if this machine has one that the user has not hidden."""
    if backend not in _INSTALL_COMMANDS or _is_gpu_hidden(backend):
        return None
    backend_name, command = _BACKEND_NAMES[backend], _INSTALL_COMMANDS[backend]
    if gpu_names := _query_nvidia_smi():
        problem = f"{backend_name} does not use this machine's GPU ({gpu_names[0]}), so training runs on the CPU."
        if sys.platform == "win32":
            return f"{problem} It supports CUDA on Windows only under WSL 2. There, run: {command}"
        cause = ' The extra ".[jax]" is CPU-only.' if backend == "jax" else ""
        return f"{problem}{cause} To install the CUDA libraries, run: {command}"
    if _has_nvidia_pci_device():
        return (
            "This machine has an NVIDIA GPU, but nvidia-smi does not list it, so training runs on the CPU. "
            f"Install the NVIDIA driver (in Docker, pass --gpus all), then run: {command}"
        )
    return None


def _is_gpu_hidden(backend: str) -> bool:
    """CUDA ignores `CUDA_VISIBLE_DEVICES` from the first entry that is not an index or UUID, such as "" or "-1"."""
    if not re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0")):
        return True
    return backend == "jax" and "cpu" in (os.environ.get("JAX_PLATFORMS"), os.environ.get("JAX_PLATFORM_NAME"))


def _query_nvidia_smi() -> list[str]:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=NVIDIA_SMI_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return []
    return result.stdout.strip().splitlines()


def _has_nvidia_pci_device() -> bool:
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError):
            vendor_id, device_class = ((device / name).read_text().strip() for name in ("vendor", "class"))
            if vendor_id == NVIDIA_VENDOR_ID and device_class.startswith(DISPLAY_CLASS_PREFIX):
                return True
    return False
