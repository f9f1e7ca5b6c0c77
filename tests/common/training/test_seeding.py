import random

import keras
import numpy as np

from common.training.seeding import use_seed


def compute_outputs(seed, global_draw_count):
    with use_seed(seed):
        for _ in range(global_draw_count):
            random.random()
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(16), keras.layers.Dropout(0.5)])
    return np.asarray(model(np.ones((2, 4)), training=True))


def test_use_seed_is_independent_of_global_random_draws():
    np.testing.assert_array_equal(compute_outputs(1, global_draw_count=0), compute_outputs(1, global_draw_count=3))
    assert not np.array_equal(compute_outputs(1, global_draw_count=0), compute_outputs(2, global_draw_count=0))


def test_use_seed_makes_layer_names_independent_of_earlier_models():
    def create_layer_names():
        with use_seed(0):
            return [keras.layers.Dense(1).name for _ in range(3)]

    assert create_layer_names() == create_layer_names()
