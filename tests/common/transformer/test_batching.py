from itertools import islice

import numpy as np
import pytest

from common.training import devices
from common.transformer.batching import create_training_packer, iter_inference_batches
from common.transformer.packing import EMPTY, iter_shuffled_batches

LENGTHS = np.random.default_rng(0).geometric(1 / 30, 1000).clip(2, 128)
SEQUENCES = [1000 * index + np.arange(length) for index, length in enumerate(LENGTHS)]


@pytest.fixture
def one_gpu(monkeypatch):
    monkeypatch.setattr(devices, "get_gpu_names", lambda: ["a GPU"])


def get_sequences(batch):
    """Map the index of each text in `batch` to its token ids."""
    return {
        batch.text_indices[row, slot]: batch.inputs["token_ids"][row][batch.inputs["segments"][row] == slot].tolist()
        for row, slot in np.argwhere(batch.text_indices != EMPTY)
    }


@pytest.mark.parametrize(("gpu_count", "expected"), [(0, False), (1, True), (2, False)])
def test_tensorflow_uses_static_shapes_on_exactly_one_gpu(monkeypatch, gpu_count, expected):
    monkeypatch.setattr(devices, "get_gpu_names", lambda: ["a GPU"] * gpu_count)
    assert devices.uses_static_shapes() == expected


@pytest.mark.parametrize("batch_size", [1, 8, 32, 256])
def test_gpu_training_batches_have_one_shape_without_truncation(one_gpu, batch_size):
    batches = list(islice(iter_shuffled_batches(len(SEQUENCES), batch_size, seed=0), 130))
    pack_batch = create_training_packer(SEQUENCES, batches, 128, batch_size)
    shapes = set()
    for indices in batches:
        batch = pack_batch([SEQUENCES[index] for index in indices])
        assert get_sequences(batch) == {slot: SEQUENCES[index].tolist() for slot, index in enumerate(indices)}
        shapes.add(batch.inputs["token_ids"].shape)
    ((row_count, row_length),) = shapes
    assert row_length == 256
    assert (row_count - 2) * row_length < 1.05 * max(LENGTHS[indices].sum() for indices in batches)


@pytest.mark.usefixtures("each_shape_mode")
@pytest.mark.parametrize("text_count", [1, 5, 1000])
def test_inference_batches_hold_each_sequence_once(text_count):
    batches = iter_inference_batches(SEQUENCES[:text_count], 128)
    actual = sorted(item for batch in batches for item in get_sequences(batch).items())
    assert actual == [(index, SEQUENCES[index].tolist()) for index in range(text_count)]


def test_gpu_inference_has_two_shapes(one_gpu):
    batches = [batch for count in (1, 3, 40, 400, 1000) for batch in iter_inference_batches(SEQUENCES[:count], 128)]
    assert {batch.inputs["token_ids"].shape for batch in batches} == {(1, 256), (32, 256)}
