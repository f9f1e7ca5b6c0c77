"""Stratified splits that keep groups of near-duplicates together, and evaluate each group once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from common.data.splits import Split
from common.errors import InputError

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class GroupSplitter:
    """Splits one list of examples, with which its arrays are aligned.

    A group's fold depends on the rank of its hash within its class, so neither the order of the examples nor added
    copies change it.

    Attributes:
        group_hashes: A uint64 that identifies each example's group.
        is_representative: Whether the example is evaluated when its group is held out. The others are then unused.
        is_training_only: Whether the example keeps its group from being held out, unless its class has no other group.
    """

    group_hashes: np.ndarray
    is_representative: np.ndarray
    is_training_only: np.ndarray

    def take(self, indices: np.ndarray) -> "GroupSplitter":
        """Return the splitter of the examples at `indices`."""
        return GroupSplitter(
            self.group_hashes[indices], self.is_representative[indices], self.is_training_only[indices]
        )

    def count_eligible_groups(self, labels: Sequence[Any]) -> dict[Any, int]:
        """Return the number of groups per class that have no training-only example."""
        _, group_classes, is_eligible = self._assign_groups(labels)
        classes = np.unique(labels).tolist()
        return dict(zip(classes, np.bincount(group_classes[is_eligible], minlength=len(classes)).tolist(), strict=True))

    def create_folds(self, labels: Sequence[Any], fold_count: int, seed: int) -> list[Split]:
        """Return at most `fold_count` cross-validation splits.

        Every class is in each training set, and in the first validation set. A class with fewer than `fold_count`
        groups is missing from some of the other validation sets.

        Args:
            labels: The labels to stratify by.
            fold_count: The number of folds. An empty fold is omitted.
            seed: The seed of the assignment of groups to folds.
        """
        group_ids, group_classes, is_eligible = self._assign_groups(labels)
        group_counts = np.bincount(group_classes, minlength=len(set(labels)))
        if group_counts.min() < 2:
            raise InputError(
                f"A validation split needs 2 distinct texts per class. One class has {group_counts.min()}."
            )
        priorities = np.zeros(len(group_classes), np.uint64)
        priorities[group_ids] = self.group_hashes ^ np.random.SeedSequence(seed).generate_state(1, np.uint64)
        for _ in range(2):
            priorities = (priorities ^ priorities >> 32) * _MULTIPLIER
        group_folds = np.full(len(group_classes), -1)
        for class_index in range(len(group_counts)):
            is_in_class = group_classes == class_index
            groups = np.flatnonzero(is_in_class & is_eligible if is_eligible[is_in_class].any() else is_in_class)
            group_folds[groups[np.argsort(priorities[groups])]] = np.arange(len(groups)) * fold_count // len(groups)
        folds = group_folds[group_ids]
        return [
            (np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & self.is_representative))
            for fold in np.unique(folds[folds >= 0])
        ]

    def _assign_groups(self, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each example's group id, and each group's class index and whether it can be held out.

        The class of a group is the rarest class among its representatives.
        """
        group_ids = np.unique(self.group_hashes, return_inverse=True)[1]
        classes, targets = np.unique(labels, return_inverse=True)
        rarest_first = np.argsort(np.bincount(targets[self.is_representative], minlength=len(classes)), kind="stable")
        group_ranks = np.full(group_ids.max() + 1, len(classes) - 1)
        ranks = np.argsort(rarest_first)[targets]
        np.minimum.at(group_ranks, group_ids[self.is_representative], ranks[self.is_representative])
        return group_ids, rarest_first[group_ranks], np.bincount(group_ids, self.is_training_only) == 0
