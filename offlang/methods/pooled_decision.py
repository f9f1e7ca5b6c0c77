"""Calibration and thresholding of the pooled probabilities that inference produces."""

from typing import Any, Self

import numpy as np

from common.estimators.classifier import Examples
from common.estimators.decision import Decision
from offlang.methods.pooling import Pooling, SegmentScores
from offlang.methods.pooling_search import create_initial_pooling, fit_offsets
from offlang.methods.segmented import SegmentedClassifier


class PooledDecision(Decision):
    """A `Decision` around a `SegmentedClassifier`, whose pooling it fits together with the threshold.

    An empty text is never positive.

    Attributes:
        pooling_: The parameters of `SegmentScores.pool`.
        held_out_indices_: The indices of the training examples that selected the threshold, if any.
        held_out_probabilities_: The uncalibrated probabilities of the examples that selected it.
    """

    classifier_: SegmentedClassifier

    def _fit_decision(self, training: Examples, validation: Examples | None, positive: list[Any]) -> None:
        segmented = self.classifier_
        if validation:
            targets, (scores, _) = validation.targets, segmented.score_segments(validation.texts)
        else:
            self.held_out_indices_, scores = segmented.score_held_out_segments(training.texts)
            targets = training.targets[self.held_out_indices_]
        self.pooling_ = Pooling(1.0)
        is_offensive = segmented.is_positive[targets]
        if is_offensive.any() and not is_offensive.all():
            self.pooling_ = create_initial_pooling(scores, segmented.is_positive, is_offensive)
            self._fit_threshold(targets, self._pool(scores), positive)
            self.pooling_ = fit_offsets(self.pooling_, scores, segmented.is_positive, is_offensive, self._compute_flags)
        self.held_out_probabilities_ = self._pool(scores)
        self._fit_threshold(targets, self.held_out_probabilities_, positive)

    def _compute_flags(self, scores: SegmentScores, pooling: Pooling) -> np.ndarray:
        is_positive = self.classifier_.is_positive
        labels = self.decide_labels(self.calibrate_probabilities(scores.pool(is_positive, pooling)))
        return is_positive[np.searchsorted(self.classes_, labels)]

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        scores, is_empty = self.classifier_.score_segments(texts)
        probabilities = self.calibrate_probabilities(self._pool(scores))
        negative_probabilities = (probabilities[is_empty] + np.finfo(float).tiny) * ~self.classifier_.is_positive
        probabilities[is_empty] = negative_probabilities / negative_probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _pool(self, scores: SegmentScores) -> np.ndarray:
        return scores.pool(self.classifier_.is_positive, self.pooling_)

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "pooling": self.pooling_}

    @classmethod
    def from_state(cls, pooling: Pooling, **state: Any) -> Self:  # type: ignore[override]
        self = super().from_state(**state)
        self.pooling_ = pooling
        return self
