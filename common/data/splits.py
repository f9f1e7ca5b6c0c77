"""Seeded, stratified splits. A `Split` is a pair of arrays: (train indices, validation indices)."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn  # Its submodules load lazily, and inference needs none of those used here.

from common.errors import InputError

Split = tuple[np.ndarray, np.ndarray]


def split_stratified(labels: Sequence[str], validation_fraction: float, seed: int) -> Split:
    """Return a split that is stratified by `labels` and holds out `validation_fraction`, shuffled with `seed`."""
    if validation_fraction * len(labels) < len(set(labels)):
        raise InputError(
            f"A held-out fraction of {validation_fraction} of {len(labels)} examples is too small to include "
            f"all {len(set(labels))} classes."
        )
    train_indices, validation_indices = sklearn.model_selection.train_test_split(
        np.arange(len(labels)), test_size=validation_fraction, stratify=labels, random_state=seed
    )
    return np.sort(train_indices), np.sort(validation_indices)


def split_by_group(texts: Sequence[str], labels: Sequence[str], validation_fraction: float, seed: int) -> Split:
    """Return WLV-RIT's validation split, which never separates duplicates.

    The recorded runs depend on scikit-learn's assignment of groups. Everything else uses `create_grouped_folds`.

    Args:
        texts: The texts. Equal texts form a group.
        labels: The labels to stratify by.
        validation_fraction: The approximate fraction of examples to hold out.
        seed: The seed of the shuffle.
    """
    group_ids = _assign_group_ids(texts)
    fold_count = round(1 / validation_fraction)
    group_counts = Counter(label for _, label in set(zip(group_ids, labels, strict=True)))
    if min(group_counts.values()) < fold_count:
        raise InputError(
            f"A validation fraction of 1/{fold_count} needs {fold_count} distinct texts per class. "
            f"One class has {min(group_counts.values())}."
        )
    return next(
        sklearn.model_selection.StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed).split(
            group_ids, labels, group_ids
        )
    )


def create_stratified_folds(labels: Sequence[str], fold_count: int, seed: int) -> list[Split]:
    """Return `fold_count` cross-validation splits that are stratified by `labels`, shuffled with `seed`."""
    return list(
        sklearn.model_selection.StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(labels, labels)
    )


def split_examples(texts: Sequence[str], labels: Sequence[Any], split: Split) -> list[tuple[list[str], list[Any]]]:
    """Apply `split` to `texts` and `labels`, and return (texts, labels) for training and for validation."""
    return [([texts[index] for index in indices], [labels[index] for index in indices]) for indices in split]


def find_unseen_indices(texts: Sequence[str], training_texts: Sequence[str]) -> list[int]:
    """Return the indices of the `texts` that do not occur verbatim in `training_texts`."""
    seen_texts = set(training_texts)
    return [index for index, text in enumerate(texts) if text not in seen_texts]


def create_grouped_folds(keys: Sequence[Any], labels: Sequence[Any], fold_count: int, seed: int) -> list[Split]:
    """Return stratified, grouped cross-validation splits, with every class on both sides of each.

    Args:
        keys: The group key of each example. Examples with equal keys are in the same fold.
        labels: The labels to stratify by.
        fold_count: The maximum number of folds. It is reduced to the group count of the rarest class.
        seed: The seed of the shuffle.
    """
    group_ids, group_classes = _assign_groups(keys, labels)
    group_counts = np.bincount(group_classes, minlength=len(set(labels)))
    if group_counts.min() < 2:
        raise InputError(f"A validation split needs 2 distinct texts per class. One class has {group_counts.min()}.")
    fold_count = min(fold_count, group_counts.min())
    # Round-robin assignment of the shuffled groups, sorted by class, stratifies the folds.
    order = np.lexsort((np.random.default_rng(seed).random(len(group_classes)), group_classes))
    fold_assignments = (np.argsort(order) % fold_count)[group_ids]
    return [
        (np.flatnonzero(fold_assignments != fold), np.flatnonzero(fold_assignments == fold))
        for fold in range(fold_count)
    ]


def count_distinct_per_class(keys: Sequence[Any], labels: Sequence[Any]) -> dict[Any, int]:
    """Return the number of groups per class that `create_grouped_folds` forms from `keys` and `labels`."""
    classes = _sort_labels_by_frequency(labels)
    _, group_classes = _assign_groups(keys, labels)
    return dict(zip(classes, np.bincount(group_classes, minlength=len(classes)).tolist(), strict=True))


def _assign_groups(keys: Sequence[Any], labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return each example's group id, and each group's class index. Of conflicting labels, the rarest is used."""
    group_ids = _assign_group_ids(keys)
    ranks = {label: rank for rank, label in enumerate(_sort_labels_by_frequency(labels))}
    group_classes = np.full(len(set(group_ids)), len(ranks))
    np.minimum.at(group_classes, group_ids, [ranks[label] for label in labels])
    return group_ids, group_classes


def _assign_group_ids(keys: Sequence[Any]) -> np.ndarray:
    """Return each example's group id. Distinct keys get consecutive ids in order of first occurrence."""
    key_to_id: dict[Any, int] = {}
    return np.array([key_to_id.setdefault(key, len(key_to_id)) for key in keys])


def _sort_labels_by_frequency(labels: Sequence[Any]) -> list[Any]:
    """Return the distinct labels, rarest first."""
    return [label for label, _ in reversed(Counter(labels).most_common())]
