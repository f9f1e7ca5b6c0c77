"""The training step and the inference step of a Keras model, on each backend.

With `static_shapes`, and always on JAX, XLA compiles the whole step. Otherwise TensorFlow traces one graph whose
batch axes are dynamic: Keras's built-in functions retrace for each new shape, and one trace takes many seconds.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import keras
import numpy as np

from common.training import compilation, devices, kernels
from common.training.internals import get_stored_values

BATCH_AXIS_COUNT = 2

# Takes a step count, and yields after each of those steps. The variables are updated once it is exhausted.
StepRunner = Callable[[int], Iterator[Any]]


def create_step_runner(model: keras.Model, batches: Iterator[Any], static_shapes: bool) -> StepRunner:
    """Return a `StepRunner` that trains `model`, which has a loss and a built optimizer.

    `batches` yields (inputs, targets, sample weights). With `static_shapes`, TensorFlow compiles the step with XLA.
    """
    if not devices.uses_tensorflow():
        return _create_jax_runner(model, batches)
    if not static_shapes:
        return _create_dynamic_runner(model, batches)
    key = compilation.create_trace_key(model, model.loss, model.optimizer)
    train_step = compilation.bind_for_tensorflow(_train_on_tensorflow, key, get_training_variables(model))
    return lambda step_count: map(train_step, islice(batches, step_count))


def create_inference_step(model: keras.Model, static_shapes: bool = False) -> Callable[[Any], Any]:
    """Return a function from one batch of inputs to the output tensor of `model`, on its current weights.

    With `static_shapes`, TensorFlow compiles it with XLA.
    """
    key = compilation.create_trace_key(model)
    if not devices.uses_tensorflow():
        return _create_jax_inference_step(model, key)
    if static_shapes:
        return compilation.bind_for_tensorflow(_infer_on_tensorflow, key, model.variables)
    import tensorflow as tf

    function = tf.function(lambda inputs: model(inputs, training=False), autograph=False)

    def predict_batch(inputs: Any) -> Any:
        with compilation.share_inference_traces():
            graph = function.get_concrete_function(_get_dynamic_signature(inputs))
        with kernels.disable_op_fusion():
            return graph(tf.nest.map_structure(tf.convert_to_tensor, inputs))

    return predict_batch


def get_training_variables(model: keras.Model) -> list[keras.Variable]:
    """Return the variables of `model`, its optimizer and its metrics."""
    return list(chain.from_iterable(_get_variable_groups(model)))


def _get_variable_groups(model: keras.Model) -> list[list[keras.Variable]]:
    """Return the variables in the order of the state that `train_step` takes on JAX."""
    layer_variables = [model.trainable_variables, model.non_trainable_variables]
    return [*layer_variables, model.optimizer.variables, model.metrics_variables]


def _create_jax_runner(model: keras.Model, batches: Iterator[Any]) -> StepRunner:
    key, groups = compilation.create_trace_key(model, model.loss, model.optimizer), _get_variable_groups(model)
    train_step = compilation.compile_for_jax(_train_on_jax, donate_state=True)

    def run_steps(step_count: int) -> Iterator[None]:
        state, previous_logs = tuple(map(get_stored_values, groups)), None
        for batch in islice(batches, step_count):
            logs, state = train_step(key, state, batch)
            # Waiting for the previous step, not this one, lets the host prepare a batch while the device computes.
            if previous_logs:
                previous_logs["loss"].block_until_ready()
            previous_logs = logs
            yield
        for variable, value in zip(chain(*groups), chain(*state), strict=True):
            variable.assign(value)

    return run_steps


def _create_jax_inference_step(model: keras.Model, key: compilation.TraceKey) -> Callable[[Any], Any]:
    groups = model.trainable_variables, model.non_trainable_variables
    predict_batch = compilation.compile_for_jax(compilation.call_in_inference)
    return lambda inputs: predict_batch(key, list(map(get_stored_values, groups)), inputs)[0]


def _create_dynamic_runner(model: keras.Model, batches: Iterator[Any]) -> StepRunner:
    import tensorflow as tf

    first_batch, strategy = next(batches), model.distribute_strategy
    dataset = tf.data.Dataset.from_generator(
        lambda: chain([first_batch], batches), output_signature=_get_dynamic_signature(first_batch)
    )
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    # The autotuning thread sleeps with exponential backoff, and can delay the end of a fit by many seconds.
    options.autotune.enabled = False
    iterator = iter(strategy.experimental_distribute_dataset(dataset.with_options(options)))

    @tf.function(autograph=False)
    def train_step() -> None:
        strategy.run(model.train_step, args=(next(iterator),))

    def run_steps(step_count: int) -> Iterator[None]:
        for _ in range(step_count):
            with kernels.disable_op_fusion():
                train_step()
            yield

    return run_steps


def _train_on_jax(model: keras.Model, state: Any, batch: Any) -> Any:
    return model.train_step(state, batch)


def _train_on_tensorflow(model: keras.Model, batch: Any) -> None:
    model.train_step(batch)


def _infer_on_tensorflow(model: keras.Model, inputs: Any) -> Any:
    return model(inputs, training=False)


def _get_dynamic_signature(batch: Any) -> Any:
    import tensorflow as tf

    def create_spec(array: np.ndarray) -> Any:
        shape = [None if axis < BATCH_AXIS_COUNT else size for axis, size in enumerate(array.shape)]
        return tf.TensorSpec(shape, array.dtype)

    return tf.nest.map_structure(create_spec, batch)
