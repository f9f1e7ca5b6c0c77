"""Attention over the steps of a sequence."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="brums")
class Attention(keras.layers.Layer):
    """Attention pooling with a learned query vector and a learned bias per position (Raffel and Ellis, 2015).

    Maps (batch, steps, features) to (batch, features). Masked steps have zero weight, and a fully masked
    sequence gives zeros.

    Args:
        max_length: The number of positions that have a bias. Later positions have none.
    """

    def __init__(self, max_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_length = max_length

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1],), initializer="glorot_uniform", name="kernel")
        self.bias = self.add_weight(shape=(self.max_length,), initializer="zeros", name="bias")

    def call(self, inputs: Any, mask: Any = None) -> Any:
        positions = ops.minimum(ops.arange(ops.shape(inputs)[1]), self.max_length)
        bias = ops.take(ops.pad(self.bias, [(0, 1)]), positions, axis=0)
        # tanh bounds the scores, so their exponentials cannot overflow.
        weights = ops.exp(ops.tanh(ops.sum(inputs * self.kernel, axis=-1) + bias))  # (batch, steps)
        if mask is not None:
            weights *= ops.cast(mask, weights.dtype)
        weights /= ops.maximum(ops.sum(weights, axis=1, keepdims=True), 1e-7)
        return ops.sum(inputs * weights[..., None], axis=1)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], input_shape[2]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_length": self.max_length}
