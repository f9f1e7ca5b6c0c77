import numpy as np
import pytest

from common.data.splits import (
    count_distinct_per_class,
    create_grouped_folds,
    create_stratified_folds,
    split_by_group,
    split_stratified,
)
from common.errors import InputError

LABELS = np.array(["rude"] * 100 + ["kind"] * 400)


def test_split_stratified_preserves_class_proportions_and_depends_on_the_seed():
    train_indices, validation_indices = split_stratified(LABELS, 0.2, seed=1)
    assert sorted([*train_indices, *validation_indices]) == list(range(500))
    assert (len(validation_indices), sum(LABELS[validation_indices] == "rude")) == (100, 20)
    assert list(validation_indices) == list(split_stratified(LABELS, 0.2, seed=1)[1])
    assert list(validation_indices) != list(split_stratified(LABELS, 0.2, seed=2)[1])


def test_stratified_folds_hold_out_each_example_once():
    fold_indices = [indices for _, indices in create_stratified_folds(LABELS, 5, seed=0)]
    assert sorted(np.concatenate(fold_indices)) == list(range(500))
    assert [sum(LABELS[indices] == "rude") for indices in fold_indices] == [20] * 5


def test_split_by_group_does_not_separate_duplicates():
    texts = np.array([f"text {index // 2}" for index in range(500)])
    train_indices, validation_indices = split_by_group(texts, LABELS, 0.1, seed=0)
    assert not set(texts[train_indices]) & set(texts[validation_indices])
    assert (len(validation_indices), sum(LABELS[validation_indices] == "rude")) == (50, 10)
    assert list(validation_indices) != list(split_by_group(texts, LABELS, 0.1, seed=1)[1])


def test_split_indices_equal_those_of_the_recorded_runs():
    """Recorded predictions can be reproduced only while every splitter returns these indices."""
    texts = [f"text {index % 30}" for index in range(36)]
    labels = ["rude" if index % 3 == 0 else "kind" for index in range(36)]
    assert split_stratified(labels, 0.2, seed=1)[1].tolist() == [6, 8, 12, 13, 14, 17, 19, 21]
    assert create_stratified_folds(labels, 5, seed=1)[0][1].tolist() == [0, 5, 12, 13, 16, 18, 22, 23]
    assert split_by_group(texts, labels, 0.2, seed=1)[1].tolist() == [3, 5, 13, 22, 29, 33, 35]
    assert [indices.tolist() for _, indices in create_grouped_folds(texts, labels, 5, seed=1)] == [
        [4, 9, 10, 11, 15, 16, 34],
        [0, 2, 13, 17, 18, 26, 30, 32],
        [1, 6, 7, 8, 27, 28, 31],
        [3, 5, 19, 21, 25, 29, 33, 35],
        [12, 14, 20, 22, 23, 24],
    ]


def test_grouped_folds_partition_the_examples_by_key_and_stratify_them():
    keys = np.arange(500) // 2
    folds = create_grouped_folds(keys, LABELS, 5, seed=0)
    assert sorted(np.concatenate([indices for _, indices in folds])) == list(range(500))
    for train_indices, validation_indices in folds:
        assert sorted([*train_indices, *validation_indices]) == list(range(500))
        assert not set(keys[train_indices]) & set(keys[validation_indices])
        assert (len(validation_indices), sum(LABELS[validation_indices] == "rude")) == (100, 20)
    assert list(folds[0][1]) != list(create_grouped_folds(keys, LABELS, 5, seed=1)[0][1])


def test_grouped_folds_reduce_the_fold_count_for_a_rare_class():
    labels = np.array(["rude"] * 3 + ["kind"] * 30)
    folds = create_grouped_folds(range(33), labels, 5, seed=0)
    assert [sum(labels[indices] == "rude") for _, indices in folds] == [1, 1, 1]


def test_count_distinct_per_class_assigns_conflicting_duplicates_to_the_rarest_class():
    keys, labels = ["a", "a", "b", "c", "d", "e"], ["kind", "rude", "rude", "kind", "kind", "kind"]
    assert count_distinct_per_class(keys, labels) == {"rude": 2, "kind": 3}


def test_grouped_splitters_reject_a_class_with_too_few_distinct_texts():
    texts, labels = ["a", "a", "b", "c"], ["rude", "rude", "kind", "kind"]
    with pytest.raises(InputError, match="One class has 1"):
        create_grouped_folds(texts, labels, 2, seed=0)
    with pytest.raises(InputError, match="One class has 1"):
        split_by_group(texts, labels, 0.5, seed=0)
