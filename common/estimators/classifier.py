"""The base class of all text classifiers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from common.errors import DivergedError, InputError


class Examples(NamedTuple):
    """Cleaned texts, and each text's label as an index into `classes_`."""

    texts: list[str]
    targets: np.ndarray

    def take(self, indices: np.ndarray) -> "Examples":
        """Return the examples at `indices`, in that order."""
        return Examples([self.texts[index] for index in indices], self.targets[indices])


class TextClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A scikit-learn classifier over raw strings, which handles text cleaning and label encoding.

    Subclasses implement `_fit` and `_predict_proba`, which receive validated, cleaned texts.

    Attributes:
        classes_: The sorted labels seen in `fit`.
    """

    classes_: np.ndarray

    @property
    def holds_out_examples(self) -> bool:
        """Whether `fit` holds out training examples itself, which `get_held_out_folds` then returns."""
        return False

    def clean(self, text: str) -> str:
        """Return `text` preprocessed for this classifier. The default is the identity."""
        return text

    def fit(
        self,
        texts: Iterable[str],
        labels: Iterable[Any],
        validation: tuple[Iterable[str], Iterable[Any]] | None = None,
    ) -> Self:
        """Train the classifier.

        Args:
            texts: The raw training texts.
            labels: One label per text, of at least two classes.
            validation: Optional (texts, labels) for epoch and threshold selection. They are not trained on.

        Returns:
            The fitted classifier.
        """
        labels = list(labels)
        for index, label in enumerate(labels):
            if pd.isna(label):
                raise InputError(f"`labels` must not have missing values. One is missing at index {index}.")
        classes = np.unique(labels)
        if len(classes) < 2:
            raise InputError(f"`labels` must contain at least two classes. Received: {classes.tolist()}")
        training_examples = self._encode_examples(texts, labels, classes)
        validation_examples = None if validation is None else self._encode_examples(*validation, classes)
        self.classes_ = classes
        self._fit(training_examples, validation_examples)
        return self

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return the probabilities of `texts`, of shape (texts, classes), in the order of `classes_`."""
        check_is_fitted(self)
        cleaned_texts = self._clean_texts(texts)
        probabilities = self._predict_proba(cleaned_texts) if cleaned_texts else np.zeros((0, len(self.classes_)))
        if not np.isfinite(probabilities).all():
            raise DivergedError
        return probabilities

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """Return the predicted label of each of `texts`."""
        return self.decide_labels(self.predict_proba(texts))

    def decide_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the labels for the output of `predict_proba`, so that a caller who needs both runs inference once."""
        return self.classes_[probabilities.argmax(axis=1)]

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray | None:
        """Return length / max_length for each of `texts`, or None if the classifier does not truncate."""
        return None

    def get_held_out_folds(self) -> "list[HeldOutFold]":
        """Return the folds of the training examples that `fit` held out, if it `holds_out_examples`."""
        return []

    def get_inference_estimator(self) -> "TextClassifier":
        """Return the fitted estimator that inference needs, without training-only wrappers."""
        return self

    def get_summary(self) -> dict[str, Any]:
        """Return the training summary, such as thresholds and learning curves, as JSON values."""
        return {}

    @abstractmethod
    def _fit(self, training: Examples, validation: Examples | None) -> None: ...

    @abstractmethod
    def _predict_proba(self, texts: list[str]) -> np.ndarray: ...

    def _decode_examples(self, examples: Examples) -> tuple[list[str], list[Any]]:
        """Return the texts and the original labels of `examples`, for the `fit` of a wrapped classifier."""
        return examples.texts, self.classes_[examples.targets].tolist()

    def _clean_texts(self, texts: Iterable[str]) -> list[str]:
        return [self.clean(text) for text in validate_texts(texts)]

    def _encode_examples(self, texts: Iterable[str], labels: Iterable[Any], classes: np.ndarray) -> Examples:
        cleaned_texts, labels = self._clean_texts(texts), list(labels)
        if len(cleaned_texts) != len(labels) or not labels:
            raise InputError(
                f"Each text needs one label. Received {len(cleaned_texts)} texts and {len(labels)} labels."
            )
        label_to_index = {label: index for index, label in enumerate(classes.tolist())}
        for label in labels:
            if label not in label_to_index:
                raise InputError(
                    f"Labels must be among the training classes, {list(label_to_index)}. Received: {label!r}"
                )
        return Examples(cleaned_texts, np.array([label_to_index[label] for label in labels], np.int32))


class HeldOutFold(NamedTuple):
    """The indices of some training examples, and a fitted classifier that was not trained on them."""

    indices: np.ndarray
    classifier: TextClassifier


def convert_margins_to_probabilities(margins: np.ndarray) -> np.ndarray:
    """Return the uncalibrated softmax of an SVM's `margins`, of shape (examples, classes), or (examples,) if binary."""
    margins = margins.reshape(len(margins), -1)
    return softmax(margins if margins.shape[1] > 1 else np.c_[np.zeros_like(margins), margins], axis=1)


def validate_texts(texts: Iterable[str]) -> list[str]:
    """Return `texts` as a list. Raise `InputError` unless it is an iterable of strings."""
    if isinstance(texts, pd.DataFrame):
        raise InputError('`texts` must be a list of strings. Received a DataFrame: pass one column, as frame["text"].')
    if isinstance(texts, str):
        raise InputError("`texts` must be a list of strings. Received one string: write [text].")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"`texts` must contain only strings. Received {text!r} at index {index}.")
    return texts
