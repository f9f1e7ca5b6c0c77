import random

import keras
import numpy as np
import tensorflow as tf

from common.training import internals


def test_single_pass_optimizer_receives_all_gradients_with_their_build_indices():
    calls = []

    class RecordingOptimizer(internals.SinglePassOptimizer):
        def update_variables(self, gradients, variables, indices):
            calls.append(([float(gradient) for gradient in gradients], indices))

    variables, optimizer = [keras.Variable(0.0) for _ in range(3)], RecordingOptimizer(learning_rate=0.1)
    optimizer.build(variables)
    optimizer.apply([tf.constant(5.0), tf.constant(7.0)], [variables[2], variables[0]])
    assert calls == [([5.0, 7.0], [2, 0])]


def test_use_layer_seed_source_ignores_global_generator():
    def draw_seed():
        with internals.use_layer_seed_source(random.Random(1)):
            random.random()
            return keras.random.SeedGenerator().state.numpy().tolist()

    assert draw_seed() == draw_seed()


def test_restart_layer_numbering_applies_only_inside_block():
    names_before = {keras.layers.Dense(1).name for _ in range(3)}
    with internals.restart_layer_numbering():
        assert [keras.layers.Dense(1).name for _ in range(2)] == ["dense", "dense_1"]
    assert keras.layers.Dense(1).name not in {"dense", "dense_1", *names_before}


def test_get_stored_values_keeps_dtype_inside_mixed_precision_layer():
    class Probe(keras.layers.Layer):
        def build(self, _):
            self.weight = self.add_weight(shape=(1,))

        def call(self, inputs):
            return inputs * self.weight, *internals.get_stored_values([self.weight])

    outputs = Probe(dtype="mixed_bfloat16")(np.ones(1, np.float32))
    assert [output.dtype.name for output in outputs] == ["bfloat16", "float32"]


def test_record_gradient_registers_on_active_tape():
    value = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(value)
        output = tf.constant(4.0)
        internals.record_gradient([output], [value], lambda upstream: [9 * upstream])
    assert float(tape.gradient(output, value)) == 9
