"""Checksums of a saved model's files, which detect corruption and tell its files from the user's."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from common.digests import digest_file
from common.transformer.checkpoint_files import TOKENIZER_PATTERNS

CHECKSUMS_FILE = "checksums.json"
# Git and some file transfers change the line endings of these files, which does not change the model.
_TEXT_SUFFIXES = (".json", ".txt", ".codes")
# What a model saved before version 0.6.0, which has no checksums, can contain.
_COMPONENT_PATTERNS = (
    "part.json", "arrays.safetensors", "config.json", "model.safetensors", "graph.tflite", *TOKENIZER_PATTERNS,
)  # fmt: skip


def write_checksums(directory: Path) -> None:
    """Record the SHA-256 of every file under `directory`."""
    checksums = {name: _compute_checksum(directory / name) for name in _list_files(directory)}
    (directory / CHECKSUMS_FILE).write_text(json.dumps(checksums, indent=1), encoding="utf-8")


def find_corrupt_files(
    directory: Path, is_selected: Callable[[str], bool] = lambda name: True, has_checksums: bool = False
) -> list[str]:
    """Return the relative paths of the recorded files under `directory` that are missing or modified.

    Only the paths for which `is_selected` is true are verified. With `has_checksums`, there must be recorded files.
    """
    present_names = set(_list_files(directory))
    try:
        checksums = _read_checksums(directory)
    except ValueError:
        return [CHECKSUMS_FILE]
    if has_checksums and not checksums:
        return [CHECKSUMS_FILE]
    return [
        name
        for name, checksum in checksums.items()
        if is_selected(name) and (name not in present_names or _compute_checksum(directory / name) != checksum)
    ]


def find_added_files(directory: Path) -> list[str]:
    """Return the relative paths of the files under `directory` that saving the model did not write."""
    try:
        checksums = _read_checksums(directory)
    except ValueError:
        checksums = {}
    names = [name for name in _list_files(directory) if name != CHECKSUMS_FILE]
    if checksums:
        return [name for name in names if name not in checksums]
    return [name for name in names if not any(map(Path(name).match, _COMPONENT_PATTERNS))]


def _read_checksums(directory: Path) -> dict[str, str]:
    """Return no checksums if the file is absent, and raise `ValueError` if it is malformed."""
    path = directory / CHECKSUMS_FILE
    checksums = json.loads(path.read_bytes()) if path.exists() else {}
    if not isinstance(checksums, dict):
        raise ValueError(f"{path} must hold a JSON object.")
    return checksums


def _list_files(directory: Path) -> list[str]:
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def _compute_checksum(path: Path) -> str:
    if path.suffix in _TEXT_SUFFIXES:
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return digest_file(path).hex()
