import numpy as np
import pytest

from common.data.group_splitter import GroupSplitter
from common.errors import InputError


def create_splitter(row_count, group_size=1, training_only_count=0):
    indices = np.arange(row_count)
    return GroupSplitter(
        (indices // group_size).astype(np.uint64), indices % group_size == 0, indices < training_only_count
    )


def test_folds_keep_groups_together_and_evaluate_each_once():
    labels, splitter = np.repeat(["rude", "kind"], [60, 240]), create_splitter(300, group_size=3)
    folds = splitter.create_folds(labels, 5, seed=0)
    assert sorted(np.concatenate([indices for _, indices in folds])) == list(range(0, 300, 3))
    for train_indices, validation_indices in folds:
        assert not set(train_indices // 3) & set(validation_indices // 3)
        assert (len(train_indices), len(validation_indices), sum(labels[validation_indices] == "rude")) == (240, 20, 4)
    assert list(folds[0][1]) != list(splitter.create_folds(labels, 5, seed=1)[0][1])


def test_rare_class_does_not_enlarge_folds():
    labels = np.repeat(["rare", "kind"], [2, 1000])
    folds = create_splitter(1002).create_folds(labels, 10, seed=0)
    assert {len(indices) for _, indices in folds} == {100, 101}
    assert "rare" in labels[folds[0][1]]
    assert all("rare" in labels[indices] for indices, _ in folds)


@pytest.mark.parametrize(("training_only_count", "first_held_out_index"), [(6, 6), (10, 0)])
def test_training_only_groups_are_held_out_only_if_their_class_has_no_others(training_only_count, first_held_out_index):
    splitter = create_splitter(30, training_only_count=training_only_count)
    folds = splitter.create_folds(np.repeat(["rude", "kind"], [10, 20]), 2, seed=0)
    assert sorted(np.concatenate([indices for _, indices in folds])) == list(range(first_held_out_index, 30))


def test_class_with_one_group_is_rejected():
    with pytest.raises(InputError, match="One class has 1"):
        create_splitter(6, group_size=2).create_folds(["rude"] * 2 + ["kind"] * 4, 2, seed=0)
