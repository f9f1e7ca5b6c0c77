"""Cross-validation of a classifier that is cheap to refit, so that it requires no validation split."""

import numpy as np
from sklearn.base import clone

from common import progress
from common.data.group_splitter import GroupSplitter
from common.data.splits import create_grouped_folds
from common.estimators.classifier import Examples, HeldOutFold, TextClassifier
from common.seeds import DEFAULT_SEED
from common.text import get_deduplication_key

FOLD_COUNT = 5


class CrossValidatedClassifier(TextClassifier):
    """Fits `classifier` on the folds of a cross-validation, and then on all examples.

    Args:
        classifier: The unfitted estimator, which is cloned for each fit.
        seed: The random seed of the folds.
        max_oof_examples: No further fold is fitted once this many examples are held out.
        splitter: The groups of the training examples. With None, only duplicates are grouped.
    """

    holds_out_examples = True

    def __init__(
        self,
        classifier: TextClassifier,
        seed: int = DEFAULT_SEED,
        max_oof_examples: int = 15_000,
        splitter: GroupSplitter | None = None,
    ) -> None:
        self.classifier = classifier
        self.seed = seed
        self.max_oof_examples = max_oof_examples
        self.splitter = splitter

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        targets = training.targets.tolist()
        if self.splitter:
            folds = self.splitter.create_folds(targets, FOLD_COUNT, self.seed)
        else:
            folds = create_grouped_folds(
                list(map(get_deduplication_key, training.texts)), targets, FOLD_COUNT, self.seed
            )
        cumulative_sizes = np.cumsum([len(validation_indices) for _, validation_indices in folds])
        folds = folds[: 1 + np.searchsorted(cumulative_sizes, self.max_oof_examples)]
        self._held_out_folds = []
        for completed_count, (train_indices, validation_indices) in enumerate(folds, 1):
            fold_classifier = clone(self.classifier).fit(*self._decode_examples(training.take(train_indices)))
            self._held_out_folds.append(HeldOutFold(validation_indices, fold_classifier))
            progress.report_fraction(completed_count / (len(folds) + 1))
        self.classifier_ = clone(self.classifier).fit(*self._decode_examples(training))

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return self.classifier_.predict_proba(texts)

    def get_held_out_folds(self) -> list[HeldOutFold]:
        return self._held_out_folds

    def get_inference_estimator(self) -> TextClassifier:
        return self.classifier_
