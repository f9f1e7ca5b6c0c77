"""Batches of token ids for the networks."""

from collections.abc import Iterator, Sequence

import numpy as np

from brums.networks import PADDING
from common.batching import split_into_batches

BATCHES_PER_POOL = 8


def pad_sequences(sequences: Sequence[Sequence[int]], min_length: int = 0) -> np.ndarray:
    """Right-pad `sequences` to the longest one's length, or to `min_length` if greater, as an int32 matrix."""
    padded = np.full((len(sequences), max(min_length, *map(len, sequences))), PADDING, np.int32)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def iter_training_batches(
    sequences: Sequence[Sequence[int]],
    targets: np.ndarray,
    batch_size: int,
    seed: int,
    replica_count: int = 1,
    min_length: int = 0,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield training batches indefinitely, with each example once per epoch.

    Shuffled examples are bucketed by length within pools of `BATCHES_PER_POOL` batches, to reduce padding.

    Args:
        sequences: The token ids of each example.
        targets: The class index of each example.
        batch_size: The maximum number of distinct examples in a batch.
        seed: The seed of the shuffle.
        replica_count: The number of devices. Each batch is padded to a multiple of it.
        min_length: The minimum padded sequence length.

    Yields:
        (token ids, targets, sample weights). The weights of a batch sum to 1.
    """
    rng = np.random.default_rng(seed)
    lengths = np.array([len(sequence) for sequence in sequences])
    while True:
        batches = []
        for pool in split_into_batches(rng.permutation(len(sequences)), batch_size * BATCHES_PER_POOL):
            batches += split_into_batches(pool[np.argsort(lengths[pool], kind="stable")], batch_size)
        for batch_index in rng.permutation(len(batches)):
            example_count = len(batches[batch_index])
            # Repeated examples with zero weight give every replica the same batch size.
            indices = np.resize(batches[batch_index], example_count + -example_count % replica_count)
            weights = (np.arange(len(indices)) < example_count) / example_count
            yield (
                pad_sequences([sequences[index] for index in indices], min_length),
                targets[indices],
                weights.astype(np.float32),
            )
