"""Sections 2.3.1 to 2.3.6: the six networks.

A builder takes the embedded `words` of shape (batch, steps, dimensions), their boolean `mask` of shape (batch, steps)
and `max_length`, and returns the input features of the output layer. Keras's recurrent layers do not propagate the
mask, so it is passed to each layer explicitly.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from brums.catalogue import NETWORKS
from brums.layers import Attention, Bidirectional, Capsule, DropConnect, MaskedPooling
from common.errors import InputError

PADDING = 0


def build_pooled_gru(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `pooled-gru`: a BiGRU with mean and max pooling."""
    states = _create_bidirectional(layers.GRU, 80)(layers.SpatialDropout1D(0.2)(words), mask=mask)
    return layers.concatenate(_pool_mean_and_max(states, mask))


def build_lstm_attention(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `lstm-attention`: two stacked BiLSTMs with attention."""
    states = _create_bidirectional(layers.LSTM, 64)(words, mask=mask)
    states = _create_bidirectional(layers.LSTM, 64)(states, mask=mask)
    return layers.Dense(256, activation="relu")(Attention(max_length)(states, mask=mask))


def build_lstm_gru_attention(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `lstm-gru-attention`: a BiLSTM and a BiGRU in parallel, each with attention."""
    words = layers.SpatialDropout1D(0.1)(words)
    lstm_states = _create_bidirectional(layers.LSTM, 40)(words, mask=mask)
    gru_states = _create_bidirectional(layers.GRU, 40)(words, mask=mask)
    attended = [Attention(max_length)(states, mask=mask) for states in (lstm_states, gru_states)]
    features = layers.concatenate([*attended, *_pool_mean_and_max(gru_states, mask)])
    return layers.Dropout(0.1)(layers.Dense(16, activation="relu")(features))


def build_cnn_2d(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `cnn-2d`: convolutions of four heights with max pooling."""
    words = layers.SpatialDropout1D(0.4)(words) * ops.expand_dims(ops.cast(mask, words.dtype), -1)
    # With the dimensions as channels, a kernel of height 1 covers the entire word vector.
    image = ops.expand_dims(words, 1)  # (batch, 1, steps, dimensions)
    pooled = []
    for kernel_width in (1, 2, 3, 5):
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        convolution = layers.Conv2D(32, (1, kernel_width), activation="elu", kernel_initializer=initializer)
        # Right zero-padding gives one window per unmasked token, independent of the batch's length.
        feature_map = convolution(layers.ZeroPadding2D(((0, 0), (0, kernel_width - 1)))(image))
        pooled.append(MaskedPooling("max")(ops.squeeze(feature_map, 1), mask=mask))
    return layers.Dropout(0.1)(layers.concatenate(pooled))


def build_gru_capsule(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `gru-capsule`: a BiGRU and a capsule layer."""
    states = _create_bidirectional(layers.GRU, 100, "glorot_normal")(layers.SpatialDropout1D(0.2)(words), mask=mask)
    hidden = layers.Dense(100, activation="relu")(layers.Flatten()(Capsule()(states, mask=mask)))
    return layers.BatchNormalization()(layers.Dropout(0.12)(hidden))


def build_lstm_capsule_attention(words: Any, mask: Any, max_length: int) -> Any:
    """Return the features of `lstm-capsule-attention`: a BiLSTM with attention and capsules in parallel."""
    states = _create_bidirectional(layers.LSTM, 80, "glorot_normal")(layers.SpatialDropout1D(0.24)(words), mask=mask)
    branches = [Attention(max_length)(states, mask=mask), layers.Flatten()(Capsule()(states, mask=mask))]
    return layers.concatenate([DropConnect(32, rate=0.2, activation="relu")(branch) for branch in branches])


def build_network(name: str, embeddings: np.ndarray, max_length: int, class_count: int = 2) -> keras.Model:
    """Build one of `NETWORKS`.

    Args:
        name: A key of `NETWORKS`.
        embeddings: The initial embedding matrix, of shape (vocabulary, dimensions). Row `PADDING` is for padding.
        max_length: The number of positions that have an attention bias.
        class_count: Two classes get one sigmoid unit, and more get a softmax.

    Returns:
        A model from padded token ids to probabilities. Its layers `embedding` and `body` can be called separately,
        for inference on out-of-vocabulary words.
    """
    if name not in NETWORKS:
        raise InputError(f"`network` must be one of {', '.join(NETWORKS)}. Received: {name!r}")
    network = NETWORKS[name]
    builder = globals()[network.builder]

    words, mask = keras.Input((None, embeddings.shape[1])), keras.Input((None,), dtype="bool")
    output = (
        layers.Dense(1, activation="sigmoid") if class_count == 2 else layers.Dense(class_count, activation="softmax")
    )
    body = keras.Model([words, mask], output(builder(words, mask, max_length)), name="body")

    token_ids = keras.Input((None,), dtype="int32")
    embedding = layers.Embedding(
        *embeddings.shape, "zeros", weights=embeddings, trainable=network.trains_embeddings, name="embedding"
    )
    return keras.Model(token_ids, body([embedding(token_ids), ops.not_equal(token_ids, PADDING)]), name=name)


def _create_bidirectional(
    rnn_class: type[layers.RNN], units: int, initializer: str = "glorot_uniform"
) -> Bidirectional:
    return Bidirectional(rnn_class(units, return_sequences=True, kernel_initializer=initializer))


def _pool_mean_and_max(states: Any, mask: Any) -> list[Any]:
    return [MaskedPooling(mode)(states, mask=mask) for mode in ("mean", "max")]
