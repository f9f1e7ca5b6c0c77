"""Conversion of a fitted transformer into an `Int8Classifier`."""

import logging
from typing import Any

import numpy as np

from common.errors import InputError
from common.training import devices, kernels
from common.training.backend import suppress_stderr
from common.transformer.architecture import split_embedding_shards
from common.transformer.classifier import TransformerClassifier
from common.transformer.layers import gelu
from common.transformer.layout import Layout
from offlang.methods.int8.classifier import Int8Classifier
from offlang.model.serialized_names import get_component_name


def convert_to_int8(classifier: TransformerClassifier) -> Int8Classifier:
    """Return an int8 copy of the fitted `classifier`, ready for inference."""
    if not devices.uses_tensorflow():
        raise InputError("LiteRT conversion requires the TensorFlow backend. Unset KERAS_BACKEND.")
    checkpoint, encoder = classifier.checkpoint_, classifier.model_.encoder
    if not checkpoint.tokenizer.is_fast:
        name = type(checkpoint.tokenizer).__name__
        raise InputError(f"int8 export needs a tokenizer of the `tokenizers` library. {name} is written in Python.")
    quantized_shards = (
        _quantize_embeddings(classifier.get_token_embeddings(token_ids))
        for token_ids in split_embedding_shards(checkpoint.config.vocab_size)
    )
    token_embeddings, token_scales = map(np.concatenate, zip(*quantized_shards, strict=True))
    position_embeddings = kernels.read_array(encoder.position_embeddings)[checkpoint.config.first_position :]
    position_embeddings = position_embeddings[: classifier.row_length] + kernels.read_array(encoder.type_embeddings)[0]
    int8_classifier = Int8Classifier(
        get_component_name(classifier),
        _convert_graph(classifier.model_),
        checkpoint.tokenizer.backend_tokenizer.to_str(),
        token_embeddings,
        token_scales,
        position_embeddings,
    )
    return int8_classifier.load_runtime(classifier.classes_.tolist())


def _quantize_embeddings(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the symmetric int8 quantization of `embeddings`, and the scale of each row."""
    scales = np.maximum(np.abs(embeddings).max(axis=1, keepdims=True), 1e-30) / 127
    return np.round(embeddings / scales).astype(np.int8), scales


def _convert_graph(model: Any) -> bytes:
    """Return the LiteRT flatbuffer of `model`, from embeddings to logits.

    The layouts are inputs, as LiteRT is slow on data-dependent shapes.
    """
    import tensorflow as tf

    # The parameter names become the graph's input names, which are part of the file format.
    def compute_logits(
        embedded: Any,
        segments: Any,
        cells: Any,
        places: Any,
        firsts: Any,
        read_segments: Any,
        read_cells: Any,
        read_places: Any,
    ) -> Any:
        output_layout = Layout(read_segments, read_cells, read_places)
        return model.compute_logits(
            model.encoder.encode(embedded, Layout(segments, cells, places), output_layout, firsts)
        )

    vector_spec, matrix_spec = tf.TensorSpec([None], "int32"), tf.TensorSpec([None, None], "int32")
    column_spec = tf.TensorSpec([None, 1], "int32")
    embedding_spec = tf.TensorSpec([None, model.encoder.config.hidden_size])
    input_layout_specs = matrix_spec, vector_spec, matrix_spec
    output_layout_specs = column_spec, vector_spec, column_spec
    input_specs = embedding_spec, *input_layout_specs, vector_spec, *output_layout_specs
    try:
        _set_activation(model, tf.nn.gelu)  # LiteRT has no erf op, and converts the exact GELU only in this form.
        concrete_function = tf.function(compute_logits, autograph=False).get_concrete_function(*input_specs)
    finally:
        _set_activation(model, gelu)
    logging.getLogger("absl").setLevel(logging.ERROR)
    with suppress_stderr():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete_function])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()


def _set_activation(model: Any, activation: Any) -> None:
    for block in model.encoder.blocks:
        block.activation = activation
