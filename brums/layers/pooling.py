"""Pooling over the unmasked steps of a sequence."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="brums")
class MaskedPooling(keras.layers.Layer):
    """Global pooling over unmasked steps. A fully masked sequence gives zeros.

    Maps (batch, steps, features) to (batch, features). Keras's max pooling ignores masks, and its average
    pooling divides by zero on a fully masked sequence.

    Args:
        mode: "mean" or "max".
    """

    def __init__(self, mode: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if mode not in ("mean", "max"):
            raise ValueError(f"`mode` must be 'mean' or 'max'. Received: {mode!r}")
        self.mode = mode

    def call(self, inputs: Any, mask: Any = None) -> Any:
        step_mask = ops.ones_like(inputs[..., :1]) if mask is None else ops.cast(mask, inputs.dtype)[..., None]
        if self.mode == "mean":
            return ops.sum(inputs * step_mask, axis=1) / ops.maximum(ops.sum(step_mask, axis=1), 1.0)
        return ops.max(inputs - 1e9 * (1 - step_mask), axis=1) * ops.max(step_mask, axis=1)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], input_shape[2]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}
