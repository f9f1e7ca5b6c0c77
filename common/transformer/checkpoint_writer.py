"""Writing a checkpoint from a base checkpoint and the tensors that were trained."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from common.errors import InputError
from common.filesystem import require_writable_directory, write_directory_atomically
from common.transformer.checkpoint import CLASS_PREFIXES, WORD_EMBEDDINGS, Checkpoint
from common.transformer.tensors import ChunkedTensor, write_tensors

# Blocks come only from the trained model, which may have fewer. The other patterns match derived or trained tensors.
_EXCLUDED_FROM_COPY = re.compile(r"encoder\.layer\.|\.decoder\.|position_ids|word_embeddings")
_ENCODER_PREFIXES = ("embeddings.", "encoder.", "pooler.")


def check_output_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is new or empty, and writable. Call it before training, to fail early."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists. A checkpoint is written only to a new or empty directory.")
    require_writable_directory(directory.parent, "Choose another directory for the checkpoint.")


def save_checkpoint(
    directory: Path,
    base_checkpoint: Checkpoint,
    embedding_shards: Iterable[np.ndarray],
    trained_tensors: dict[str, np.ndarray],
    block_count: int,
    labels: Sequence[str] = (),
    other_heads: bool = True,
) -> None:
    """Write a Hugging Face checkpoint directory atomically.

    Args:
        directory: A new or empty output directory.
        base_checkpoint: The source of the config, the tokenizer and the untrained tensors.
        embedding_shards: The embedding matrix, as consecutive groups of rows.
        trained_tensors: The other trained tensors, by checkpoint name.
        block_count: The number of encoder blocks in `trained_tensors`.
        labels: The label of each output of the classification head, if it was trained.
        other_heads: Whether to copy the untrained heads of `base_checkpoint`.
    """
    check_output_directory(directory)
    untrained_names = [
        name for name in base_checkpoint if name not in trained_tensors and not _EXCLUDED_FROM_COPY.search(name)
    ]
    copied_tensors = {name: base_checkpoint.read_tensor(name) for name in untrained_names if other_heads}
    tensors = {
        name: ChunkedTensor(tensor.shape, [tensor]) for name, tensor in {**copied_tensors, **trained_tensors}.items()
    }
    tensors[WORD_EMBEDDINGS] = ChunkedTensor(
        (base_checkpoint.config.vocab_size, base_checkpoint.config.hidden_size), embedding_shards
    )
    prefixed_tensors = {
        f"{base_checkpoint.head_names.prefix}.{name}" if name.startswith(_ENCODER_PREFIXES) else name: tensor
        for name, tensor in tensors.items()
    }
    config = {**_remove_local_paths(base_checkpoint.raw_config), "num_hidden_layers": block_count, "dtype": "float32"}
    for stale_key in ("architectures", "torch_dtype", "num_labels", "_num_labels", "problem_type"):
        config.pop(stale_key, None)
    if not other_heads:
        config["architectures"] = [f"{CLASS_PREFIXES[base_checkpoint.config.model_type]}ForSequenceClassification"]
    if labels:
        config |= {"id2label": dict(enumerate(labels)), "label2id": {name: index for index, name in enumerate(labels)}}

    with write_directory_atomically(directory) as staging_directory:
        (staging_directory / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
        for name, content in base_checkpoint.tokenizer_contents.items():
            _write_tokenizer_file(staging_directory / name, content)
        write_tensors(staging_directory / "model.safetensors", prefixed_tensors)
        check_output_directory(directory)  # Another process may have written there meanwhile.


def _write_tokenizer_file(path: Path, content: bytes) -> None:
    if path.name == "tokenizer_config.json":
        config = json.loads(content)
        if _remove_local_paths(config) != config:
            content = json.dumps(_remove_local_paths(config), indent=2).encode()
    path.write_bytes(content)


def _remove_local_paths(config: dict[str, Any]) -> dict[str, Any]:
    """Return `config` without the keys in which `transformers` records local file paths."""
    return {name: value for name, value in config.items() if not name.endswith(("name_or_path", "_file"))}
