"""Building Keras models from a checkpoint's tensors, and mapping their weights to checkpoint names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from keras import ops

from common.training import kernels
from common.transformer.architecture import EncoderConfig, split_embedding_shards
from common.transformer.checkpoint import WORD_EMBEDDINGS, Checkpoint
from common.transformer.encoder import Encoder
from common.transformer.heads import ClassificationModel, MaskedLanguageModel

_BLOCK_LAYERS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "feed_forward_output": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}


def create_empty_encoder(config: EncoderConfig, precision: str = "float32") -> Encoder:
    """Return a built encoder for `config` with the dtype policy `precision`, whose weights are yet to be assigned."""
    encoder = Encoder(config, dtype=precision)
    encoder.build()
    return encoder


def load_encoder(
    checkpoint: Checkpoint, precision: str = "float32", token_ids: np.ndarray | None = None, layers: int | None = None
) -> Encoder:
    """Return an encoder with pretrained weights.

    Args:
        checkpoint: The source of the weights.
        precision: A Keras dtype policy.
        token_ids: The rows of the embedding matrix to load, in order, or None for all.
        layers: The number of leading blocks to load, or None for all.
    """
    block_count = checkpoint.resolve_block_count(layers)
    if token_ids is None:
        embeddings = checkpoint.read_tensor(WORD_EMBEDDINGS)
    else:
        embeddings = checkpoint.read_token_embeddings(token_ids)
    encoder = create_empty_encoder(
        replace(checkpoint.config, vocab_size=len(embeddings), num_hidden_layers=block_count), precision
    )
    encoder.word_embeddings.assign(embeddings)
    _load_weights(_get_encoder_weights(encoder), checkpoint)
    return encoder


def load_classification_model(
    checkpoint: Checkpoint,
    encoder: Encoder,
    class_count: int,
    dropout_rate: float,
    seed: int,
    output_indices: Sequence[int] = (),
) -> ClassificationModel:
    """Return an encoder with a classification head.

    Args:
        checkpoint: The source of the head. Its pooler, or its RoBERTa head's dense layer, is loaded if it has one.
        encoder: The result of `load_encoder`.
        class_count: The number of outputs.
        dropout_rate: The dropout rate before the output layer.
        seed: Seeds the layers that are not loaded.
        output_indices: Each class's output in the checkpoint's head. If empty, the output layer is new.
    """
    model, names = ClassificationModel(encoder, class_count, dropout_rate), checkpoint.head_names
    rng = np.random.default_rng(seed)
    for layer in (model.pooler, model.classifier):
        layer.kernel.assign(rng.normal(0, checkpoint.config.initializer_range, layer.kernel.shape))
    if f"{names.pooler}.weight" in checkpoint:
        _load_weights(_get_named_weights({names.pooler: model.pooler}), checkpoint)
    if output_indices:
        for name, weight in _get_named_weights({names.output: model.classifier}).items():
            weight.assign(checkpoint.read_tensor(name)[list(output_indices)].T)
    return model


def load_masked_language_model(
    checkpoint: Checkpoint, precision: str = "float32", layers: int | None = None
) -> MaskedLanguageModel:
    """Return the encoder and masked-LM head of `checkpoint`. `precision` and `layers` are as in `load_encoder`."""
    vocab_size = checkpoint.config.vocab_size
    model = MaskedLanguageModel(load_encoder(checkpoint, precision, np.arange(1), layers), vocab_size)
    for shard, token_ids in zip(model.embedding_shards, split_embedding_shards(vocab_size), strict=True):
        shard.assign(checkpoint.read_token_embeddings(token_ids))
    _load_weights(_get_head_weights(model, checkpoint), checkpoint)
    return model


def get_trained_tensors(
    model: ClassificationModel | MaskedLanguageModel, checkpoint: Checkpoint
) -> dict[str, np.ndarray]:
    """Return every weight of `model` except the embedding matrix, with the names and layouts of `checkpoint`."""
    weights = {**_get_encoder_weights(model.encoder), **_get_head_weights(model, checkpoint)}
    return {name: _transpose_kernel(kernels.read_array(weight), weight) for name, weight in weights.items()}


def _get_encoder_weights(encoder: Encoder) -> dict[str, Any]:
    layers = {
        f"encoder.layer.{index}.{checkpoint_name}": getattr(block, attribute_name)
        for index, block in enumerate(encoder.blocks)
        for attribute_name, checkpoint_name in _BLOCK_LAYERS.items()
    }
    return {
        "embeddings.position_embeddings.weight": encoder.position_embeddings,
        "embeddings.token_type_embeddings.weight": encoder.type_embeddings,
        **_get_named_weights({"embeddings.LayerNorm": encoder.embedding_norm, **layers}),
    }


def _get_head_weights(model: ClassificationModel | MaskedLanguageModel, checkpoint: Checkpoint) -> dict[str, Any]:
    names = checkpoint.head_names
    if isinstance(model, ClassificationModel):
        return _get_named_weights({names.pooler: model.pooler, names.output: model.classifier})
    layers = {names.masked_lm_dense: model.transform, names.masked_lm_norm: model.norm}
    return {**_get_named_weights(layers), names.masked_lm_bias: model.bias}


def _get_named_weights(layers: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{name}.{suffix}": weight
        for name, layer in layers.items()
        for suffix, weight in zip(("weight", "bias"), layer.weights, strict=True)
    }


def _load_weights(weights: dict[str, Any], checkpoint: Checkpoint) -> None:
    for name, weight in weights.items():
        # The backend transposes in cache-sized blocks, which is faster than copying NumPy's strided view.
        weight.assign(_transpose_kernel(checkpoint.read_tensor(name), weight, ops.transpose))


def _transpose_kernel(values: np.ndarray, weight: Any, transpose: Callable[[np.ndarray], Any] = np.transpose) -> Any:
    """Transpose `values` if `weight` is a kernel, which PyTorch stores as (outputs, inputs)."""
    return transpose(values) if weight.name == "kernel" else values
