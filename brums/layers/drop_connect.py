"""A dense layer that drops connections."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="brums")
class DropConnect(keras.layers.Layer):
    """A dense layer that applies dropout to its kernel and bias in training, not its outputs (Wan et al., 2013).

    Maps (..., features) to (..., units), and propagates the mask. One dropout mask is drawn per batch, the
    remaining weights are rescaled, and the variables are never modified.

    Args:
        units: The output size.
        rate: The probability of dropping each weight.
        activation: The name of a Keras activation, or None.
        seed: The seed of the dropout masks.
    """

    def __init__(
        self, units: int, rate: float = 0.2, activation: str | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise ValueError(f"`rate` must be at least 0 and below 1. Received: {rate}")
        self.units = units
        self.rate = rate
        self.activation = activation
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.supports_masking = True

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1], self.units), initializer="glorot_uniform", name="kernel")
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")

    def call(self, inputs: Any, training: bool = False) -> Any:
        kernel, bias = ops.convert_to_tensor(self.kernel), ops.convert_to_tensor(self.bias)
        if training:
            kernel = keras.random.dropout(kernel, self.rate, seed=self.seed_generator)
            bias = keras.random.dropout(bias, self.rate, seed=self.seed_generator)
        return keras.activations.get(self.activation)(ops.matmul(inputs, kernel) + bias)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return *input_shape[:-1], self.units

    def get_config(self) -> dict[str, Any]:
        config = {"units": self.units, "rate": self.rate, "activation": self.activation, "seed": self.seed}
        return {**super().get_config(), **config}
