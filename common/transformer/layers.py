"""The basic layers of the encoder and its heads."""

import math
from typing import Any

import keras
from keras import ops

from common.training.kernels import matmul_transpose_b
from common.transformer.architecture import EncoderConfig


class Linear(keras.layers.Layer):
    """A dense layer, initialized to zeros: drawing random weights that a checkpoint replaces would take seconds.

    Under mixed precision only its product is in bfloat16. The bias and the output are float32. `transposed` stores the
    weight as (outputs, inputs), since a CPU matmul is twice as slow with a row stride of 3,072.
    """

    def __init__(self, input_size: int, output_size: int, dtype: Any, transposed: bool = False) -> None:
        super().__init__(dtype=dtype)
        shape, name = ((output_size, input_size), "matrix") if transposed else ((input_size, output_size), "kernel")
        self.kernel = self.add_weight(shape=shape, initializer="zeros", name=name)
        self.bias = self.add_weight(shape=(output_size,), initializer="zeros", autocast=False, name="bias")
        self.transposed = transposed
        self.built = True

    def call(self, inputs: Any) -> Any:
        product = matmul_transpose_b(inputs, self.kernel) if self.transposed else ops.matmul(inputs, self.kernel)
        return ops.cast(product, "float32") + self.bias


def create_layer_norm(config: EncoderConfig) -> keras.layers.LayerNormalization:
    """Return a built float32 layer norm with the hidden size and epsilon of `config`."""
    layer = keras.layers.LayerNormalization(epsilon=config.layer_norm_eps, dtype="float32")
    layer.build((None, config.hidden_size))
    return layer


def gelu(inputs: Any) -> Any:
    """Return the exact GELU of `inputs`, by PyTorch's formula. `tf.nn.gelu` uses `erfc`, which is slower."""
    return inputs * (0.5 + 0.5 * ops.erf(inputs * math.sqrt(0.5)))
