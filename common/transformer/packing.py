"""Sequence packing: several texts in each row of a batch, instead of padding.

Every array leads with the row axis and every index is local to its row, so a batch can be split
between devices at any row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from common.batching import split_into_batches

EMPTY = -1


@dataclass(frozen=True)
class PackedBatch:
    """Texts packed into rows. A slot is the index of a text within its row.

    Attributes:
        inputs: The encoder's inputs.
            `token_ids`, `positions`: (rows, row_length). Positions restart at 0 in each text.
            `segments`: (rows, row_length), the slot of each token's text, or `EMPTY` for padding.
            `output_positions`: (rows, slots), the columns whose final hidden states are computed, or `EMPTY`.
            `pack_sequences` sets them to each text's first token.
        text_indices: (rows, slots), the index of the text in each slot, or `EMPTY`.
    """

    inputs: dict[str, np.ndarray]
    text_indices: np.ndarray

    def scatter_to_slots(self, values: np.ndarray) -> np.ndarray:
        """Return `values`, one per text, as (rows, slots, ...), with zeros in the empty slots."""
        slot_values = values[self.text_indices]
        slot_values[self.text_indices == EMPTY] = 0
        return slot_values

    def take_rows(self, rows: slice) -> "PackedBatch":
        return PackedBatch({name: array[rows] for name, array in self.inputs.items()}, self.text_indices[rows])


def assign_slots(lengths: np.ndarray, row_length: int, slot_count: int) -> np.ndarray:
    """Assign sequences of `lengths` to rows of `row_length` tokens and `slot_count` slots, by first-fit decreasing.

    Returns each sequence's row, slot and first column: (3, sequences).
    """
    free_columns, used_slots = np.full(len(lengths), row_length), [0] * len(lengths)
    assignments = np.empty((len(lengths), 3), np.int32)
    for index in np.argsort(-lengths, kind="stable").tolist():
        length = lengths[index]
        row = (free_columns >= length).argmax()
        assignments[index] = row, used_slots[row], row_length - free_columns[row]
        used_slots[row] += 1
        free_columns[row] = free_columns[row] - length if used_slots[row] < slot_count else 0
    return assignments.T


def pack_sequences(
    sequences: Sequence[np.ndarray], row_length: int, slot_count: int, row_multiple: int = 1
) -> PackedBatch:
    """Return a `PackedBatch`.

    Args:
        sequences: The token ids of each text.
        row_length: The number of tokens in a row. No sequence may be longer.
        slot_count: The maximum number of texts in a row.
        row_multiple: Empty rows are added until the row count is a multiple of this.
    """
    lengths = get_lengths(sequences)
    text_rows, text_slots, first_columns = assign_slots(lengths, row_length, slot_count)
    row_count = round_up(int(text_rows.max()) + 1, row_multiple)
    token_ids, positions = np.zeros((2, row_count, row_length), np.int32)
    segments = np.full((row_count, row_length), EMPTY, np.int32)
    output_positions, text_indices = np.full((2, row_count, slot_count), EMPTY, np.int32)

    token_positions = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    token_indices = np.repeat(text_rows, lengths), np.repeat(first_columns, lengths) + token_positions
    token_ids[token_indices], positions[token_indices] = np.concatenate(sequences), token_positions
    segments[token_indices] = np.repeat(text_slots, lengths)
    output_positions[text_rows, text_slots] = first_columns
    text_indices[text_rows, text_slots] = np.arange(len(sequences))
    return PackedBatch(
        {"token_ids": token_ids, "positions": positions, "segments": segments, "output_positions": output_positions},
        text_indices,
    )


def get_lengths(sequences: Sequence[np.ndarray]) -> np.ndarray:
    """Return the length of each of `sequences`."""
    return np.array([len(sequence) for sequence in sequences])


def round_up(count: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `count`."""
    return count + -count % multiple


def iter_shuffled_batches(example_count: int, batch_size: int, seed: int) -> Iterator[np.ndarray]:
    """Yield batches of `batch_size` indices below `example_count` indefinitely, reshuffled each epoch from `seed`."""
    rng = np.random.default_rng(seed)
    while True:
        yield from split_into_batches(rng.permutation(example_count), batch_size)


def split_sorted_batches(sequences: Sequence[np.ndarray], token_budget: int) -> list[np.ndarray]:
    """Return indices into `sequences` in batches of about `token_budget` tokens, sorted by length to limit padding."""
    lengths = get_lengths(sequences)
    order = np.argsort(lengths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(np.cumsum(lengths[order]) // token_budget)) + 1)
