"""Compiling a Keras layer's computation with XLA, once per process for all layers with equal configs.

Variables are arguments of the compiled functions. The functions hold no weights, so ensemble members share them.
"""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import keras

from common.training import devices
from common.training.internals import call_with_any_variables, get_stored_values

_shares_inference_traces = ContextVar("shares_inference_traces", default=False)
_trace_lock = threading.RLock()


@dataclass(frozen=True)
class TraceKey:
    """A static argument of a compiled function: `config` identifies the trace, and `get_layer` supplies its code."""

    config: str
    get_layer: Callable[[], Any] = field(compare=False)


def create_trace_key(layer: keras.layers.Layer, *components: Any) -> TraceKey:
    """Return the key of the traces of `layer`. `components` are the loss and the optimizer, if the function uses them.

    A layer shares traces only if it has a `trace_config`, which must hold every value that its computation depends on
    besides its variables and dtype policy.
    """
    config = [type(layer), getattr(layer, "trace_config", uuid.uuid4()), layer.dtype_policy.name]
    config += [
        (type(component), {**component.get_config(), "name": None, "learning_rate": None}) for component in components
    ]
    return TraceKey(repr(config), weakref.ref(layer))


@cache
def compile_for_jax(function: Callable[..., Any], donate_state: bool = False) -> Callable[..., Any]:
    """Return `function(layer, state, *arguments)` compiled, with a `TraceKey` as its first argument.

    With `donate_state`, the outputs may reuse the buffers of `state`.
    """
    import jax

    def call_function(key: TraceKey, state: Any, *arguments: Any) -> Any:
        return function(key.get_layer(), state, *arguments)

    call_function.__name__ = function.__name__
    return jax.jit(call_function, static_argnums=0, donate_argnums=1 if donate_state else ())


def bind_for_tensorflow(
    function: Callable[..., Any], key: TraceKey, variables: Sequence[keras.Variable]
) -> Callable[[Any], Any]:
    """Compile `function(layer, batch)` for the layer of `key`, and return a function of `batch`.

    `variables` must include every variable that `function` uses.
    """
    import tensorflow as tf

    compiled = _create_tensorflow_function(function, key.config, True)
    # The outer function captures the variables. Passing hundreds from Python would take longer than a step.
    return tf.function(lambda batch: _call_trace(compiled, key, variables, batch), autograph=False)


@contextmanager
def share_inference_traces() -> Iterator[None]:
    """Make `call_with_shared_trace` share TensorFlow's traces while an uncompiled inference graph is traced.

    The graph inlines them, so it has the same operations. Mirrored variables cannot be the arguments of a trace.
    """
    token = _shares_inference_traces.set(devices.get_replica_count() == 1)
    try:
        yield
    finally:
        _shares_inference_traces.reset(token)


def call_with_shared_trace(layer: keras.layers.Layer, *inputs: Any, training: bool) -> Any:
    """Return `layer(*inputs, training=training)`, traced once per `trace_config`.

    JAX always shares the trace and its derivative. TensorFlow shares it only inside `share_inference_traces`.
    """
    if devices.uses_tensorflow():
        if training or not _shares_inference_traces.get():
            return layer(*inputs, training=training)
        key = create_trace_key(layer)
        return _call_trace(_create_tensorflow_function(_infer_layer, key.config, False), key, layer.variables, inputs)
    function = compile_for_jax(_call_in_training if training else call_in_inference)
    outputs, updates = function(create_trace_key(layer), get_layer_state(layer), *inputs)
    for variable, value in zip(layer.non_trainable_variables, updates, strict=True):
        variable.assign(value)
    return outputs


def get_layer_state(layer: keras.layers.Layer) -> list[list[Any]]:
    """Return the trainable and non-trainable values of `layer`, the first two arguments of `stateless_call`."""
    return [get_stored_values(layer.trainable_variables), get_stored_values(layer.non_trainable_variables)]


def _call_in_training(layer: keras.layers.Layer, state: Any, *inputs: Any) -> Any:
    return layer.stateless_call(*state, *inputs, training=True)


def call_in_inference(layer: keras.layers.Layer, state: Any, *inputs: Any) -> Any:
    """Return the outputs of `layer` on `inputs` and its non-trainable values. `state` is as in `get_layer_state`."""
    return layer.stateless_call(*state, *inputs, training=False)


def _infer_layer(layer: keras.layers.Layer, inputs: Sequence[Any]) -> Any:
    return layer(*inputs, training=False)


def _call_trace(function: Any, key: TraceKey, variables: Sequence[keras.Variable], batch: Any) -> Any:
    """Call `function`, from `_create_tensorflow_function`, on the layer of `key`, which uses only `variables`."""
    # Another thread that traces an equal layer would replace `get_layer`.
    with _trace_lock:
        function.get_layer = key.get_layer
        return call_with_any_variables(function, get_stored_values(variables), batch)


@cache
def _create_tensorflow_function(function: Callable[..., Any], config: str, jit_compile: bool) -> Any:
    import tensorflow as tf

    @tf.function(jit_compile=jit_compile, autograph=False)
    def call_compiled(variables: Sequence[Any], batch: Any) -> Any:
        """TensorFlow turns each use of the layer's variables into a use of the argument `variables`."""
        return function(call_compiled.get_layer(), batch)

    return call_compiled
