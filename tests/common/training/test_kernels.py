import numpy as np
import tensorflow as tf

from common.training import kernels


def test_take_rows_sums_the_gradients_of_repeated_indices():
    rng = np.random.default_rng(0)
    matrix, indices = tf.constant(rng.normal(size=(6, 3)), tf.float32), np.array([[5, 0, 5], [2, 5, 0]], np.int32)
    upstream, expected = rng.normal(size=(2, 3, 3)).astype(np.float32), np.zeros((6, 3))
    with tf.GradientTape() as tape:
        tape.watch(matrix)
        rows = kernels.take_rows(matrix, indices)
    np.add.at(expected, indices, upstream)
    np.testing.assert_array_equal(rows, matrix.numpy()[indices])
    np.testing.assert_allclose(tape.gradient(rows, matrix, tf.constant(upstream)), expected, atol=1e-6)
