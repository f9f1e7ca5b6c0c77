"""Locating the files to read in a Hugging Face checkpoint directory."""

import json
from pathlib import Path

from common.errors import InputError

CONFIG_FILE = "config.json"
TOKENIZER_PATTERNS = ("*token*.json", "vocab.*", "merges.txt", "bpe.codes", "*.model")
# In order of preference, as in `transformers`. Each is a weights file or an index that names the shards.
SAFETENSORS_FILES = ("model.safetensors", "model.safetensors.index.json")
PYTORCH_FILES = ("pytorch_model.bin", "pytorch_model.bin.index.json")


def find_tokenizer_files(directory: Path) -> set[Path]:
    """Return the paths of the tokenizer's files in `directory`."""
    return {path for pattern in TOKENIZER_PATTERNS for path in directory.glob(pattern)}


def find_weight_files(directory: Path) -> list[Path]:
    """Return the preferred weights file, or the shards that the preferred index names, which may be missing."""
    for name in (*SAFETENSORS_FILES, *PYTORCH_FILES):
        if (path := directory / name).is_file():
            return _read_shard_paths(path) if path.suffix == ".json" else [path]
    return []


def _read_shard_paths(index_path: Path) -> list[Path]:
    shard_suffix = Path(index_path.name.removesuffix(".index.json")).suffix
    try:
        names = sorted(set(json.loads(index_path.read_text(encoding="utf-8"))["weight_map"].values()))
        if not all(Path(name).name == name and name.endswith(shard_suffix) for name in names):
            raise ValueError(f"invalid shard names: {names}")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{index_path} is invalid: its weight_map must name {shard_suffix} files in the same directory."
        ) from error
    return [index_path.with_name(name) for name in names]
