"""Seeding the layers of one model."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import keras

from common.training.backend import require_unforked_runtime
from common.training.internals import restart_layer_numbering, use_layer_seed_source


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Layers created in the block get the same initial weights, dropout masks and summation order for one `seed`."""
    require_unforked_runtime()
    keras.utils.set_random_seed(seed)
    with use_layer_seed_source(random.Random(seed)), restart_layer_numbering():
        yield
