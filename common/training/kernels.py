"""Operations that need a backend-specific implementation for correctness or speed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from keras import ops

from common.training.devices import get_replica_count, uses_tensorflow
from common.training.internals import call_with_any_variables, record_gradient


def reduce_gradients(gradients: Sequence[Any]) -> Sequence[Any]:
    """Return `gradients` as dense tensors, summed over replicas.

    A sparse gradient would be squared before its duplicate rows are summed.
    """
    if not uses_tensorflow():
        return gradients
    import tensorflow as tf

    gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
    return tf.distribute.get_replica_context().all_reduce("SUM", gradients) if get_replica_count() > 1 else gradients


def compute_global_norm(tensors: Sequence[Any]) -> Any:
    """Return the L2 norm of all elements of `tensors`."""
    if not uses_tensorflow():
        return ops.sqrt(sum(ops.sum(tensor * tensor) for tensor in tensors))
    import tensorflow as tf

    # `global_norm` allocates no squared copy of each tensor.
    return tf.linalg.global_norm(tensors)


def get_replica_variable(variable: Any) -> Any:
    """Return this replica's copy of the Keras `variable`, as an object that the backend can assign to."""
    if not uses_tensorflow():
        return variable
    import tensorflow as tf

    if get_replica_count() == 1:
        return variable.value
    return variable.value.values[tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group)]


def has_static_shape(tensor: Any) -> bool:
    """Return whether every axis of `tensor` has a known size."""
    return None not in tuple(tensor.shape)


def take_rows(matrix: Any, indices: Any) -> Any:
    """Return `matrix[indices]`. With static shapes, its gradient uses no scatter.

    To be deterministic on a GPU, XLA runs a scatter as a loop with one iteration per index.
    """
    if not has_static_shape(indices):
        return ops.take(matrix, indices, axis=0)
    flat_indices, row_count = ops.reshape(indices, (-1,)), matrix.shape[0]
    index_count = flat_indices.shape[0]

    def compute_gradient(upstream: Any) -> Any:
        # Each occurrence of an index gets the sum over all its occurrences; a row reads its first occurrence.
        sums = ops.matmul(ops.cast(flat_indices[:, None] == flat_indices, upstream.dtype), upstream)
        is_occurrence = ops.arange(row_count, dtype=flat_indices.dtype)[:, None] == flat_indices
        first_indices = ops.min(ops.where(is_occurrence, ops.arange(index_count, dtype="int32"), index_count), axis=1)
        return ops.take(ops.pad(sums, ((0, 1), (0, 0))), first_indices, axis=0)

    gather_rows = ops.custom_gradient(lambda values: (ops.take(values, flat_indices, axis=0), compute_gradient))
    return ops.reshape(gather_rows(ops.reshape(matrix, matrix.shape)), (*indices.shape, -1))


def take_rows_and_matrix(variable: Any, indices: Any) -> tuple[Any, Any]:
    """Return `variable[indices]` and the full matrix, with their gradients summed in place.

    TensorFlow's default gradient would allocate two copies of the matrix.
    """
    matrix = read_tensor(variable)
    if has_static_shape(indices):  # XLA already sums in place.
        return take_rows(matrix, indices), matrix
    import tensorflow as tf

    def compute_gradients(rows_gradient: Any, matrix_gradient: Any) -> list[Any]:
        updates = tf.convert_to_tensor(rows_gradient)
        return [tf.raw_ops.ScatterNdNonAliasingAdd(input=matrix_gradient, indices=indices[..., None], updates=updates)]

    outputs = [tf.stop_gradient(tensor) for tensor in (tf.gather(matrix, indices), matrix)]
    record_gradient(outputs, [matrix], compute_gradients)
    return outputs[0], outputs[1]


def matmul_transpose_b(left: Any, right: Any) -> Any:
    """Return `left @ right.T`, without a transposed copy of `right` or of its gradient."""
    if not uses_tensorflow():
        return ops.matmul(left, ops.swapaxes(right, -1, -2))
    import tensorflow as tf

    return tf.matmul(left, right, transpose_b=True)


def matmul_with_float32_output(left: Any, right: Any, compute_dtype: str, transpose_right: bool = False) -> Any:
    """Return `left @ right`, or `left @ right.T` with `transpose_right`, in float32, as are its gradients.

    JAX rounds the float32 operands to `compute_dtype`. TensorFlow has no such kernel, and multiplies in float32.
    """
    if uses_tensorflow():
        return matmul_transpose_b(left, right) if transpose_right else ops.matmul(left, right)
    import jax

    precision = "BF16_BF16_F32" if compute_dtype == "bfloat16" else None
    return jax.numpy.matmul(left, right.mT if transpose_right else right, precision=precision)


def scan_steps(step_function: Callable[[Any, Any], Any], initial_state: Any, inputs: Any) -> Any:
    """Apply `step_function(state, input)` along the first axis of `inputs`, from `initial_state`.

    Returns the stacked states. On TensorFlow, `keras.ops.scan` would copy the state at every step.
    """
    if not uses_tensorflow():
        return ops.scan(lambda state, step: (step_function(state, step),) * 2, initial_state, inputs)[1]
    import tensorflow as tf

    return tf.scan(step_function, inputs, initial_state)


@contextmanager
def disable_op_fusion() -> Iterator[None]:
    """Disable TensorFlow's fusion of a matmul with its bias addition. On a CPU, the fused kernel is slower."""
    if not uses_tensorflow():
        yield
        return
    import tensorflow as tf

    previous_setting = tf.config.optimizer.get_experimental_options().get("remapping", True)
    tf.config.optimizer.set_experimental_options({"remapping": False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"remapping": previous_setting})


@cache
def compile_update(function: Callable[..., Sequence[Any]]) -> Callable[..., None]:
    """Turn `function(values, *arguments)`, which returns new values, into an in-place update of variables.

    It is traced once per shape and process, and XLA fuses it into one pass over memory.
    """
    if uses_tensorflow():
        import tensorflow as tf

        shared_function = tf.function(partial(_assign_results, function), jit_compile=True, autograph=False)
        return partial(call_with_any_variables, shared_function)
    import jax

    compiled = jax.jit(function)
    return partial(
        _assign_results, lambda variables, *arguments: compiled(list(map(read_tensor, variables)), *arguments)
    )


def _assign_results(function: Callable[..., Sequence[Any]], variables: Sequence[Any], *arguments: Any) -> None:
    for variable, value in zip(variables, function(variables, *arguments), strict=True):
        variable.assign(value)


def read_tensor(variable: Any) -> Any:
    """Return the current value of `variable`. `convert_to_tensor` would return a TensorFlow variable unchanged."""
    return ops.reshape(variable, variable.shape) if uses_tensorflow() else variable.value


def read_array(variable: Any) -> np.ndarray:
    """Return `variable` as a read-only array. On a CPU it shares the variable's memory, whereas `numpy()` copies."""
    return np.asarray(read_tensor(variable))
