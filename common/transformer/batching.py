"""The shapes of packed batches.

XLA compiles a model once per shape, so a compiled model gets few shapes: rows of twice `max_length` tokens, which
need little padding and bound the cost of attention. An uncompiled model gets rows as long as the batch's longest text.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from common.training import devices
from common.transformer.packing import (
    EMPTY,
    PackedBatch,
    assign_slots,
    get_lengths,
    pack_sequences,
    round_up,
    split_sorted_batches,
)

DYNAMIC_SLOT_COUNT = 16
STATIC_SLOT_COUNT = 32
CPU_INFERENCE_TOKENS = 1024
GPU_INFERENCE_TOKENS = 8192

Packer = Callable[[Sequence[np.ndarray]], PackedBatch]


def create_training_packer(
    sequences: Sequence[np.ndarray], batches: Iterable[np.ndarray], max_length: int, batch_size: int
) -> Packer:
    """Return the function that packs each batch of one fit.

    On a GPU an empty row costs less than a compilation, so every batch gets the row count of the largest one.

    Args:
        sequences: The token ids of each training example.
        batches: The indices into `sequences` of every batch of the fit.
        max_length: The maximum length of a sequence.
        batch_size: The maximum number of sequences in a batch.
    """
    if not devices.uses_static_shapes():
        return partial(_pack_dynamically, row_multiple=devices.get_replica_count())
    row_length, slot_count, row_count = 2 * max_length, min(batch_size, STATIC_SLOT_COUNT), 1
    if devices.get_gpu_names():
        lengths = get_lengths(sequences)
        last_row = max(assign_slots(lengths[indices], row_length, slot_count)[0].max() for indices in batches)
        # An even count lets fits whose largest batches differ slightly share one compilation.
        row_count = round_up(int(last_row) + 1, 2)
    return partial(pack_sequences, row_length=row_length, slot_count=slot_count, row_multiple=row_count)


def iter_inference_batches(sequences: Sequence[np.ndarray], max_length: int) -> Iterator[PackedBatch]:
    """Yield batches that hold each of `sequences`, of at most `max_length` tokens, once, and index into that list."""
    token_count = GPU_INFERENCE_TOKENS if devices.get_gpu_names() else CPU_INFERENCE_TOKENS
    if not devices.uses_static_shapes():
        for indices in split_sorted_batches(sequences, token_count):
            batch = _pack_dynamically([sequences[index] for index in indices])
            yield PackedBatch(batch.inputs, np.where(batch.text_indices == EMPTY, EMPTY, indices[batch.text_indices]))
        return

    row_length = 2 * max_length
    fits_one_row = len(sequences) <= STATIC_SLOT_COUNT and get_lengths(sequences).sum() <= row_length
    row_count = 1 if fits_one_row else max(token_count // row_length, 1)
    packed = pack_sequences(sequences, row_length, STATIC_SLOT_COUNT, row_count)
    for first_row in range(0, len(packed.text_indices), row_count):
        yield packed.take_rows(slice(first_row, first_row + row_count))


def _pack_dynamically(sequences: Sequence[np.ndarray], row_multiple: int = 1) -> PackedBatch:
    return pack_sequences(sequences, max(map(len, sequences)), DYNAMIC_SLOT_COUNT, row_multiple)
