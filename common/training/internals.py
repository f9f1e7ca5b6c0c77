"""Every use of a private Keras or TensorFlow API. Check these first when either library is upgraded."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
from keras.src.backend.common import global_state
from keras.src.backend.common.autocast_scope import AutocastScope
from keras.src.random import seed_generator


class SinglePassOptimizer(keras.optimizers.Optimizer):
    """Passes all gradients to `update_variables`. The public `update_step` needs extra passes to clip and decay."""

    def update_variables(self, gradients: Sequence[Any], variables: Sequence[Any], indices: Sequence[int]) -> None:
        """Apply `gradients` to `variables`. `indices` holds each variable's index in the list that `build` received."""
        raise NotImplementedError

    def _backend_apply_gradients(self, grads: Sequence[Any], trainable_variables: Sequence[Any]) -> None:
        self.update_variables(grads, trainable_variables, list(map(self._get_variable_index, trainable_variables)))


@contextmanager
def use_layer_seed_source(source: random.Random) -> Iterator[None]:
    """Draw new layers' seeds from `source`. Keras uses Python's global generator, which other threads draw from too."""
    original, seed_generator.python_random = seed_generator.python_random, source
    try:
        yield
    finally:
        seed_generator.python_random = original


@contextmanager
def restart_layer_numbering() -> Iterator[None]:
    """Name new layers as a new process would. TensorFlow sums gradients in the order of their layers' names."""
    original = global_state.get_global_attribute("object_name_uids")
    global_state.set_global_attribute("object_name_uids", None)
    try:
        yield
    finally:
        global_state.set_global_attribute("object_name_uids", original)


def get_stored_values(variables: Sequence[keras.Variable]) -> list[Any]:
    """Return the values of `variables` in their stored dtype. Inside a mixed-precision layer, Keras autocasts them."""
    with AutocastScope(None):
        return [variable.value for variable in variables]


def record_gradient(outputs: list[Any], inputs: list[Any], compute_gradients: Callable[..., list[Any]]) -> None:
    """Record on the active TensorFlow tape an operation from `inputs` to `outputs`, with gradient `compute_gradients`.

    `tf.custom_gradient` would register the function for the life of the process, and so leak the model's weights.
    """
    from tensorflow.python.eager import record

    record.record_operation("CustomGradient", outputs, inputs, compute_gradients)


def call_with_any_variables(function: Any, *arguments: Any) -> Any:
    """Call the `tf.function` `function`, which takes all its variables in `arguments`.

    A trace accepts any variables of the same shapes, but raises once those it was traced with are deleted.
    """
    trace = function.get_concrete_function(*arguments)
    trace.set_variables([])
    return trace(*arguments)
