"""Each layer is compared with a NumPy reference implementation, on one unpadded sequence at a time."""

import keras
import numpy as np
import pytest
from scipy.special import softmax

from brums.layers import Attention, Bidirectional, Capsule, DropConnect, MaskedPooling

INPUTS = np.random.default_rng(0).normal(size=(4, 6, 5)).astype(np.float32)
LENGTHS = [6, 3, 1, 0]
MASK = np.arange(6) < np.array(LENGTHS)[:, None]


def build_with_random_weights(layer):
    layer.build(INPUTS.shape)
    rng = np.random.default_rng(1)
    layer.set_weights([rng.normal(size=weight.shape) for weight in layer.weights])
    return layer


def assert_matches_reference(layer, compute_reference):
    outputs = np.asarray(layer(INPUTS, mask=MASK))
    for output, steps, length in zip(outputs[:-1], INPUTS, LENGTHS, strict=False):
        np.testing.assert_allclose(output, compute_reference(steps[:length]), atol=1e-5)
    assert not outputs[-1].any()
    np.testing.assert_allclose(layer(INPUTS)[0], outputs[0], atol=1e-6)


def test_attention_matches_reference():
    layer = build_with_random_weights(Attention(max_length=8))
    vector, bias = layer.get_weights()
    assert_matches_reference(layer, lambda steps: softmax(np.tanh(steps @ vector + bias[: len(steps)])) @ steps)


def test_capsule_matches_reference():
    layer = build_with_random_weights(Capsule(capsules=3, dimensions=2, routings=4))
    (kernel,) = layer.get_weights()

    def compute_routing(steps):
        votes = [steps @ kernel[:, 2 * capsule : 2 * capsule + 2] for capsule in range(3)]
        logits = np.zeros((3, len(steps)))
        for _ in range(4):
            weighted_sums = [coupling @ vote for coupling, vote in zip(softmax(logits, axis=0), votes, strict=True)]
            outputs = [weighted_sum / np.sqrt(weighted_sum @ weighted_sum + 1e-7) for weighted_sum in weighted_sums]
            logits = np.array([vote @ output for vote, output in zip(votes, outputs, strict=True)])
        return outputs

    assert_matches_reference(layer, compute_routing)


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_masked_pooling_matches_reference(mode):
    assert_matches_reference(MaskedPooling(mode), lambda steps: getattr(steps, mode)(axis=0))


@pytest.mark.parametrize("rnn_class", [keras.layers.GRU, keras.layers.LSTM])
@pytest.mark.parametrize("mask", [MASK, None])
def test_bidirectional_matches_keras_outputs_and_gradients(rnn_class, mask):
    import tensorflow as tf

    def compute_outputs_and_gradients(wrapper):
        layer, inputs = build_with_random_weights(wrapper(rnn_class(3, return_sequences=True))), tf.constant(INPUTS)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, mask=None if mask is None else tf.constant(mask))
            loss = tf.reduce_sum(outputs * np.random.default_rng(2).normal(size=outputs.shape).astype(np.float32))
        return [outputs, *map(tf.convert_to_tensor, tape.gradient(loss, [inputs, *layer.trainable_weights]))]

    for actual, expected in zip(
        *map(compute_outputs_and_gradients, (Bidirectional, keras.layers.Bidirectional)), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{"activation": "relu"}, {"dropout": 0.5}, {"reset_after": False}, {"return_sequences": False}]
)
def test_bidirectional_matches_keras_with_non_default_options(options):
    layer, keras_layer = (
        build_with_random_weights(wrapper(keras.layers.GRU(3, seed=0, **{"return_sequences": True, **options})))
        for wrapper in (Bidirectional, keras.layers.Bidirectional)
    )
    np.testing.assert_allclose(layer(INPUTS, training=True), keras_layer(INPUTS, training=True), atol=1e-5)


@pytest.mark.parametrize("rnn_class", [keras.layers.GRU, keras.layers.LSTM])
def test_bidirectional_uses_the_fast_path_with_default_options(rnn_class, monkeypatch):
    layer = build_with_random_weights(Bidirectional(rnn_class(3, return_sequences=True)))
    monkeypatch.setattr(
        keras.layers.Bidirectional, "call", lambda *arguments: pytest.fail("the Keras fallback was called")
    )
    assert layer(INPUTS).shape == (4, 6, 6)


def test_drop_connect_equals_a_dense_layer_at_inference():
    layer = build_with_random_weights(DropConnect(7, activation="relu"))
    kernel, bias = layer.get_weights()
    np.testing.assert_allclose(layer(INPUTS), np.maximum(INPUTS @ kernel + bias, 0), atol=1e-5)
    assert layer.compute_mask(INPUTS, MASK) is MASK


def test_drop_connect_draws_one_rescaled_mask_per_batch_and_keeps_its_weights():
    layer = build_with_random_weights(DropConnect(2000, rate=0.2, seed=0))
    kernel, bias = layer.get_weights()
    # The output for a zero row is the bias, and for each unit vector the bias plus one row of the kernel.
    probe = np.vstack([np.zeros(5), np.eye(5)]).astype(np.float32)
    first, second = np.split(np.asarray(layer(np.vstack([probe, probe]), training=True)), 2)
    np.testing.assert_array_equal(first, second)
    for effective_weights, original_weights in ((first[0], bias), (first[1:] - first[0], kernel)):
        np.testing.assert_allclose(
            effective_weights, np.where(effective_weights == 0, 0, original_weights / 0.8), atol=1e-5
        )
        assert np.mean(effective_weights == 0) == pytest.approx(0.2, abs=0.03)
    assert not np.array_equal(first, layer(probe, training=True))
    for actual, expected in zip(layer.get_weights(), (kernel, bias), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("layer_class", "arguments"),
    [
        (Attention, {"max_length": 9}),
        (Capsule, {"capsules": 3, "dimensions": 2, "routings": 5}),
        (DropConnect, {"units": 4, "rate": 0.3, "activation": "relu", "seed": 7}),
        (MaskedPooling, {"mode": "max"}),
    ],
)
def test_get_config_round_trip_preserves_arguments(layer_class, arguments):
    layer = layer_class(**arguments)
    restored = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert restored.get_config() == layer.get_config()
    assert {name: getattr(restored, name) for name in arguments} == arguments
