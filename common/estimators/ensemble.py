"""A k-fold ensemble, and the voting rules that combine members' probabilities."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from common import progress
from common.data.splits import Split, create_stratified_folds, split_examples
from common.errors import InputError
from common.estimators.classifier import Examples, HeldOutFold, TextClassifier
from common.seeds import DEFAULT_SEED, derive_seed


class Ensemble(TextClassifier):
    """A k-fold ensemble: the mean probability of one clone of `classifier` per stratified fold.

    Each member uses its held-out fold for validation, so the `validation` argument of `fit` is unused.

    Args:
        classifier: The classifier to clone. It must have a `seed` parameter.
        folds: The number of folds, and of members.
        seed: The seed of the folds, from which each member's seed is also derived.

    Attributes:
        members_: The fitted classifiers, one per fold.
        oof_probabilities_: The out-of-fold probabilities of the training examples, of shape (examples, classes).
    """

    holds_out_examples = True

    def __init__(self, classifier: TextClassifier, folds: int = 5, seed: int = DEFAULT_SEED) -> None:
        self.classifier = classifier
        self.folds = folds
        self.seed = seed

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        self._fit_members(self.classifier, training)

    def _create_folds(self, training: Examples) -> list[Split]:
        return create_checked_folds(self._decode_examples(training)[1], self.folds, self.seed)

    def _fit_members(self, classifier: TextClassifier, training: Examples) -> None:
        folds = self._create_folds(training)
        self.members_: list[TextClassifier] = []
        self._held_out_indices = [validation_indices for _, validation_indices in folds]
        self.oof_probabilities_ = np.full((len(training.texts), len(self.classes_)), np.nan)
        for fold_index, (_, validation_indices) in enumerate(folds):
            with progress.use_span(fold_index / len(folds), (fold_index + 1) / len(folds)):
                self.members_.append(
                    fit_fold(classifier, *self._decode_examples(training), folds, fold_index, self.seed)
                )
            self.oof_probabilities_[validation_indices] = self.members_[-1].predict_proba(
                training.take(validation_indices).texts
            )

    def get_held_out_folds(self) -> list[HeldOutFold]:
        return list(map(HeldOutFold, self._held_out_indices, self.members_))

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray | None:
        return self.members_[0].compute_length_ratios(texts)

    def get_summary(self) -> dict[str, Any]:
        return {"members": [member.get_summary() for member in self.members_]}

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return average_probabilities([member.predict_proba(texts) for member in self.members_])


def create_checked_folds(labels: Sequence[Any], fold_count: int, seed: int) -> list[Split]:
    """Return `create_stratified_folds`, or raise `InputError` if a class has fewer than `fold_count` examples."""
    min_class_count = min(Counter(labels).values())
    if min_class_count < fold_count:
        raise InputError(f"{fold_count} folds need {fold_count} texts per class. One class has {min_class_count}.")
    return create_stratified_folds(labels, fold_count, seed)


def fit_fold(
    classifier: TextClassifier,
    texts: Sequence[str],
    labels: Sequence[Any],
    folds: list[Split],
    fold_index: int,
    seed: int,
) -> TextClassifier:
    """Fit and return one member of an `Ensemble`. Members are independent, so they can be trained in any order.

    Args:
        classifier: The classifier to clone.
        texts: The texts of all folds.
        labels: One label per text.
        folds: The cross-validation splits.
        fold_index: The index of this member's split in `folds`.
        seed: The ensemble's seed, from which this member's is derived.
    """
    training, validation = split_examples(texts, labels, folds[fold_index])
    member = clone(classifier).set_params(seed=derive_seed(seed, "fold", fold_index))
    return member.fit(*training, validation=validation)


def average_probabilities(probabilities: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean of the members' `probabilities`, each of shape (examples, classes)."""
    return np.mean(probabilities, axis=0)


def vote_by_majority(probabilities: Sequence[np.ndarray]) -> np.ndarray:
    """Return each class's vote fraction. The mean of `probabilities` is an extra vote that only breaks ties."""
    votes = [np.eye(member.shape[1])[member.argmax(axis=1)] for member in probabilities]
    return average_probabilities([*votes, average_probabilities(probabilities)])


VOTING = {"majority": vote_by_majority, "average": average_probabilities}
