"""The software and hardware metadata that is recorded with a result."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import offlang
from common.digests import digest_files
from offlang.model.versions import get_backend_name, get_versions

_ROOT = Path(offlang.__file__).parent.parent


def get_provenance() -> dict[str, Any]:
    """Return the current time, commit, library versions and hardware, under their keys in `results.json`."""
    timestamp = datetime.now(UTC).isoformat(timespec="seconds")
    return {"finished": timestamp, "commit": get_commit(), "versions": get_versions(), "hardware": get_hardware()}


def compute_software_key(module_names: Sequence[str]) -> list[Any]:
    """Return a value that changes with the source of these modules and packages, and with any library's version."""
    source_paths = [path for name in module_names for path in find_source_files(name)]
    return [digest_files(source_paths), get_versions(), get_backend_name()]


def find_source_files(module_name: str) -> list[Path]:
    """Return the file of a module, or all files of a package. A stale name raises, or its code would go unhashed."""
    path = _ROOT.joinpath(*module_name.split("."))
    source_paths = list(path.rglob("*.py")) or list(path.parent.glob(f"{path.name}.py"))
    if not source_paths:
        raise ModuleNotFoundError(f"There is no module {module_name!r} in {_ROOT}.")
    return source_paths


@cache
def get_commit() -> str | None:
    """Return the commit of the checkout, with `-dirty` if it has changes, or the commit that pip installed."""
    with suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        if (_ROOT / ".git").exists():
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, check=True).stdout.strip()
        direct_url = json.loads(metadata.distribution("offlang").read_text("direct_url.json") or "{}")
        return direct_url.get("vcs_info", {}).get("commit_id")
    return None


def get_hardware() -> dict[str, Any]:
    """Return the processor and core count. If Keras is already imported, add its GPUs and back end."""
    cpuinfo_path = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpuinfo_path.read_text()) if cpuinfo_path.exists() else None
    hardware = {"processor": match[1] if match else platform.processor(), "cores": os.cpu_count()}
    if "keras" not in sys.modules:
        return hardware
    import keras

    from common.training import devices

    return {**hardware, "gpus": devices.get_gpu_names(), "backend": keras.backend.backend()}
