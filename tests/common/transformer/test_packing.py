import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from common.transformer.packing import EMPTY, pack_sequences, split_sorted_batches
from tests.support import unpack_outputs


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 16), min_size=1, max_size=30), st.integers(1, 5), st.integers(1, 3))
def test_pack_sequences_stores_each_sequence_in_one_slot(lengths, slot_count, row_multiple):
    sequences = [100 * text_index + np.arange(length) for text_index, length in enumerate(lengths)]
    batch = pack_sequences(sequences, 16, slot_count, row_multiple)
    assert len(batch.text_indices) % row_multiple == 0
    assert (batch.inputs["segments"] != EMPTY).sum() == sum(lengths)
    for text_index, sequence in enumerate(sequences):
        ((row, slot),) = np.argwhere(batch.text_indices == text_index)
        (columns,) = np.nonzero(batch.inputs["segments"][row] == slot)
        assert batch.inputs["token_ids"][row, columns].tolist() == sequence.tolist()
        assert batch.inputs["positions"][row, columns].tolist() == list(range(len(sequence)))
        assert batch.inputs["output_positions"][row, slot] == columns[0]
    assert unpack_outputs(batch, batch.scatter_to_slots(np.array(lengths))).tolist() == lengths
    assert batch.scatter_to_slots(np.array(lengths)).sum() == sum(lengths)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 16), min_size=1, max_size=30), st.integers(1, 40))
def test_split_sorted_batches_partitions_sequences_near_token_budget(lengths, token_budget):
    batches = split_sorted_batches([np.zeros(length) for length in lengths], token_budget)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(0 < np.array(lengths)[indices].sum() < token_budget + 16 for indices in batches)
