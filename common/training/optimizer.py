"""Adam and its learning-rate schedule."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from common.training import kernels
from common.training.internals import SinglePassOptimizer

BETA_1 = 0.9
BETA_2 = 0.999


class Adam(SinglePassOptimizer):
    """Adam with the same updates as PyTorch's `AdamW`, on one device or several.

    It differs from `keras.optimizers.Adam` in three ways: sparse gradients are made dense, epsilon is
    added after the bias correction, and clipping applies to the sum of all replicas' gradients.

    Args:
        learning_rate: The peak learning rate.
        epsilon: Added to the square root of the second moment.
        matrix_weight_decay: Decoupled weight decay. It excludes vectors, which are the biases and layer norms.
        max_norm: The global norm to which gradients are clipped, or None for no clipping.
        schedule: (warmup steps, total steps) of a linear schedule, or None for a constant learning rate. It is held
            in a variable, like the learning rate, so fits of different lengths share one compiled step.
    """

    def __init__(
        self,
        learning_rate: float,
        epsilon: float,
        matrix_weight_decay: float = 0.0,
        max_norm: float | None = None,
        schedule: tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=float(learning_rate), **kwargs)
        self.epsilon = epsilon
        self.matrix_weight_decay = matrix_weight_decay
        self.max_norm = max_norm
        self.schedule = None
        if schedule:
            self.schedule = self.add_variable((2,), keras.initializers.Constant(schedule), "float32", name="schedule")

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self.first_moments, self.second_moments = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_variables(self, gradients: Sequence[Any], variables: Sequence[Any], indices: Sequence[int]) -> None:
        """Clip, decay and update each variable in one pass."""
        gradients = kernels.reduce_gradients(gradients)
        clip_scale = ops.ones(())
        if self.max_norm:
            clip_scale = self.max_norm / ops.maximum(kernels.compute_global_norm(gradients), self.max_norm)
        step, learning_rate = ops.cast(self.iterations + 1, "float32"), ops.convert_to_tensor(self.learning_rate)
        if self.schedule is not None:
            learning_rate = learning_rate * compute_linear_schedule(step - 1, *ops.unstack(self.schedule))
        sqrt_bias_correction = ops.sqrt(1 - ops.power(BETA_2, step))
        step_size = learning_rate * sqrt_bias_correction / (1 - ops.power(BETA_1, step))
        vector_factors, matrix_factors = (
            ops.stack([clip_scale, step_size, self.epsilon * sqrt_bias_correction, 1 - learning_rate * decay])
            for decay in (0.0, self.matrix_weight_decay)
        )

        update = kernels.compile_update(_compute_update)
        for gradient, variable, index in zip(gradients, variables, indices, strict=True):
            state_variables = variable, self.first_moments[index], self.second_moments[index]
            state = list(map(kernels.get_replica_variable, state_variables))
            update(state, gradient, matrix_factors if variable.ndim > 1 else vector_factors)

    def get_config(self) -> dict[str, Any]:
        config = {"epsilon": self.epsilon, "matrix_weight_decay": self.matrix_weight_decay, "max_norm": self.max_norm}
        return {**super().get_config(), **config}


def _compute_update(state: Sequence[Any], gradient: Any, factors: Any) -> list[Any]:
    weight, first_moment, second_moment = state
    clip_scale, step_size, epsilon, decay_factor = ops.unstack(factors)
    gradient = gradient * clip_scale
    first_moment = BETA_1 * first_moment + (1 - BETA_1) * gradient
    second_moment = BETA_2 * second_moment + (1 - BETA_2) * gradient * gradient
    weight = weight * decay_factor - step_size * first_moment / (ops.sqrt(second_moment) + epsilon)
    return [weight, first_moment, second_moment]


def compute_linear_schedule(step: Any, warmup_steps: Any, total_steps: Any) -> Any:
    """Return the learning-rate multiplier at `step`: from 0 up to 1 at `warmup_steps`, then to 0 at `total_steps`."""
    warmup_factor = step / ops.maximum(warmup_steps, 1.0)
    decay_factor = ops.maximum(total_steps - step, 0.0) / ops.maximum(total_steps - warmup_steps, 1.0)
    return ops.where(step < warmup_steps, warmup_factor, decay_factor)
