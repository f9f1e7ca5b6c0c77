"""Capsules with routing by agreement."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="brums")
class Capsule(keras.layers.Layer):
    """Dynamic routing from the steps of a sequence to output capsules, with one projection shared by all steps.

    Maps (batch, steps, features) to (batch, capsules, dimensions). Masked steps contribute nothing. Follows
    Sabour et al., 2017, with the BRUMS authors' changes: each iteration replaces the routing logits, and the
    squash function is L2 normalization.

    Args:
        capsules: The number of output capsules.
        dimensions: The size of each output capsule.
        routings: The number of routing iterations.
    """

    def __init__(self, capsules: int = 10, dimensions: int = 10, routings: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if routings < 1:
            raise ValueError(f"`routings` must be at least 1. Received: {routings}")
        self.capsules = capsules
        self.dimensions = dimensions
        self.routings = routings

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (input_shape[-1], self.capsules * self.dimensions)
        self.kernel = self.add_weight(shape=shape, initializer="glorot_uniform", name="kernel")

    def call(self, inputs: Any, mask: Any = None) -> Any:
        votes = ops.matmul(inputs, self.kernel)
        if mask is not None:
            votes *= ops.cast(mask, votes.dtype)[..., None]
        votes = ops.reshape(votes, (-1, ops.shape(inputs)[1], self.capsules, self.dimensions))
        votes = ops.transpose(votes, (0, 2, 1, 3))  # (batch, capsules, steps, dimensions)

        logits = ops.zeros_like(votes[..., 0])  # (batch, capsules, steps)
        for _ in range(self.routings):
            weighted_sum = ops.einsum("bcs,bcsd->bcd", ops.softmax(logits, axis=1), votes)
            outputs = weighted_sum / ops.sqrt(ops.sum(ops.square(weighted_sum), axis=-1, keepdims=True) + 1e-7)
            logits = ops.einsum("bcd,bcsd->bcs", outputs, votes)
        return outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.capsules, self.dimensions

    def get_config(self) -> dict[str, Any]:
        config = {"capsules": self.capsules, "dimensions": self.dimensions, "routings": self.routings}
        return {**super().get_config(), **config}
