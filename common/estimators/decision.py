"""Probability calibration and decision thresholding around a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from common import progress
from common.errors import InputError
from common.estimators.calibration import Calibration
from common.estimators.classifier import Examples, TextClassifier
from common.metrics import find_f1_threshold, find_precision_threshold

TRAINING_TIME_FRACTION = 0.97
# The class weights are prior ** -PRIOR_EXPONENT: 0 is the plain argmax, and 1 assumes a uniform prior.
# Selected from 0, 0.5, 0.75 and 1 by cross-validation of `ngram`: see docs/leaderboard.md.
PRIOR_EXPONENT = 0.75


@dataclass(frozen=True)
class Threshold:
    """Predicts the argmax of the positive classes if their total probability reaches `value`, else of the others.

    Attributes:
        classes: The labels, in the order of the probability columns.
        columns: The column indices of the positive classes.
        value: The decision threshold.
        metrics: The metrics at `value` on the examples that selected it.
        weights: Optional class weights, which multiply the probabilities in the argmax.
    """

    classes: list[Any]
    columns: list[int]
    value: float
    metrics: dict[str, Any]
    weights: list[float] | None = None

    @classmethod
    def fit(
        cls,
        labels: Sequence[Any],
        probabilities: np.ndarray,
        classes: list[Any],
        positive: Sequence[Any],
        target_precision: float | None = None,
        use_expected_f1: bool = False,
        upweight_rare_classes: bool = True,
    ) -> Self:
        """Return the threshold that maximizes macro F1, or recall at `target_precision`, on held-out examples.

        Args:
            labels: The true labels.
            probabilities: The predicted probabilities, of shape (examples, classes).
            classes: The labels, in the order of the probability columns.
            positive: The positive labels.
            target_precision: If given, maximize recall instead of macro F1, among the thresholds whose precision
                has a lower confidence bound of at least this value.
            use_expected_f1: Maximize the expected macro F1 under `probabilities`, which must be calibrated. It has
                a lower variance than the empirical F1.
            upweight_rare_classes: With `use_expected_f1`, upweight rare classes, as macro F1 weights all equally.
        """
        columns = [classes.index(label) for label in positive]
        is_positive, scores = np.isin(labels, positive), probabilities[:, columns].sum(axis=1)
        is_weighted = use_expected_f1 and upweight_rare_classes
        weights = (probabilities.mean(axis=0) ** -PRIOR_EXPONENT).tolist() if is_weighted else None
        if target_precision is None:
            value, f1 = find_f1_threshold(scores if use_expected_f1 else is_positive, scores)
            metric_name = "expected_macro_f1" if use_expected_f1 else "validation_macro_f1"
            return cls(classes, columns, value, {metric_name: f1}, weights)
        value, precision, lower_bound = find_precision_threshold(is_positive, scores, target_precision)
        metrics = {
            "validation_precision": precision,
            "validation_recall": float((is_positive & (scores >= value)).sum() / max(is_positive.sum(), 1)),
            "precision_lower_bound": lower_bound,
            "met": lower_bound >= target_precision,
        }
        return cls(classes, columns, value, metrics, weights)

    def decide_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the label for each row of `probabilities`, of shape (examples, classes)."""
        is_flagged = probabilities[:, self.columns].sum(axis=1) >= self.value
        is_candidate = np.isin(range(len(self.classes)), self.columns) == is_flagged[:, None]
        return np.array(self.classes)[np.where(is_candidate, probabilities * (self.weights or 1), -1).argmax(axis=1)]

    def get_summary(self) -> dict[str, Any]:
        """Return the threshold and its metrics as JSON values."""
        return {"threshold": self.value, **self.metrics}


class Decision(TextClassifier):
    """A meta-estimator that tunes a decision threshold, and optionally calibrates probabilities.

    Both are fitted on the validation examples or, without any, on the classifier's out-of-fold probabilities.

    Args:
        classifier: The classifier to clone and fit.
        positive: The positive label, or a list of them, predicted when their total probability reaches the threshold.
            With an empty list, two classes still get a threshold, since macro F1 is symmetric; more use the argmax.
        calibrate: Whether to fit a `Calibration`.
        target_precision: If given, maximize recall at this precision instead of macro F1.
        use_expected_f1: Whether to maximize the expected macro F1. See `Threshold.fit`.
        upweight_rare_classes: Whether, with `use_expected_f1`, rare classes weigh more in the argmax.

    Attributes:
        classifier_: The fitted classifier.
        calibration_: The fitted `Calibration`, or None.
        threshold_: The fitted `Threshold`, or None.
    """

    def __init__(
        self,
        classifier: TextClassifier,
        positive: Any,
        calibrate: bool = False,
        target_precision: float | None = None,
        use_expected_f1: bool = False,
        upweight_rare_classes: bool = True,
    ) -> None:
        self.classifier = classifier
        self.positive = positive
        self.calibrate = calibrate
        self.target_precision = target_precision
        self.use_expected_f1 = use_expected_f1
        self.upweight_rare_classes = upweight_rare_classes

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        classes = self.classes_.tolist()
        positive = self.positive if isinstance(self.positive, list) else [self.positive]
        if not set(positive) < set(classes):
            raise InputError(
                f"`positive` must be a proper subset of the classes {classes}. Received: {self.positive!r}"
            )
        if validation is None and not self.classifier.holds_out_examples:
            raise InputError("Threshold selection needs held-out examples: pass `validation`, or use an Ensemble.")

        training_fraction = 1 if validation is None else TRAINING_TIME_FRACTION
        with progress.use_span(0, training_fraction):
            self.classifier_ = clone(self.classifier)
            self.classifier_.fit(*self._decode_examples(training), validation and self._decode_examples(validation))
        with progress.use_span(training_fraction, 1):
            self._fit_decision(training, validation, positive)
        self.classifier_ = self.classifier_.get_inference_estimator()

    def _fit_decision(self, training: Examples, validation: Examples | None, positive: list[Any]) -> None:
        if validation:
            targets, probabilities = validation.targets, self.classifier_.predict_proba(validation.texts)
        else:
            folds = self.classifier_.get_held_out_folds()
            targets = np.concatenate([training.targets[fold.indices] for fold in folds])
            probabilities = np.concatenate(
                [fold.classifier.predict_proba(training.take(fold.indices).texts) for fold in folds]
            )
        self._fit_threshold(targets, probabilities, positive)

    def _fit_threshold(self, targets: np.ndarray, probabilities: np.ndarray, positive: list[Any]) -> None:
        """Fit the calibration and the threshold to the class indices and the probabilities of held-out examples."""
        classes = self.classes_.tolist()
        self.calibration_ = Calibration.fit(targets, probabilities) if self.calibrate else None
        self.threshold_ = None
        if positive_labels := positive or (classes[1:] if len(classes) == 2 else []):
            labels = self.classes_[targets].tolist()
            self.threshold_ = Threshold.fit(
                labels,
                self.calibrate_probabilities(probabilities),
                classes,
                positive_labels,
                self.target_precision,
                self.use_expected_f1,
                self.upweight_rare_classes,
            )

    def get_summary(self) -> dict[str, Any]:
        return {**(self.threshold_.get_summary() if self.threshold_ else {}), **self.classifier_.get_summary()}

    def calibrate_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the wrapped classifier's `probabilities` calibrated, or unchanged if there is no calibration."""
        return self.calibration_.apply(probabilities) if self.calibration_ else probabilities

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return self.calibrate_probabilities(self.classifier_.predict_proba(texts))

    def decide_labels(self, probabilities: np.ndarray) -> np.ndarray:
        return self.threshold_.decide_labels(probabilities) if self.threshold_ else super().decide_labels(probabilities)

    def get_state(self) -> dict[str, Any]:
        return {
            "classifier": self.classifier_,
            "positive": self.positive,
            "calibration": self.calibration_,
            "threshold": self.threshold_,
        }

    @classmethod
    def from_state(
        cls, classifier: TextClassifier, positive: Any, calibration: Calibration | None, threshold: Threshold | None
    ) -> Self:
        self = cls(classifier, positive)
        self.classifier_, self.classes_ = classifier, classifier.classes_
        self.calibration_, self.threshold_ = calibration, threshold
        return self
