"""Normalization, and inference by segments, around any method's classifier."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from common.batching import iter_bounded_batches
from common.estimators.classifier import Examples, HeldOutFold, TextClassifier
from offlang.methods.pooling import SegmentScores
from offlang.methods.segmentation import split_into_segments
from offlang.normalization import normalize_comment

SEGMENT_CHARACTERS = 50
_MAX_BATCH_SEGMENTS, _MAX_BATCH_CHARACTERS = 20_000, 2_000_000


class SegmentedClassifier(TextClassifier):
    """Normalizes a text, and classifies each of its distinct segments for a `PooledDecision`.

    A segment is a sentence, or a part of one that exceeds the classifier's maximum input length. A text within that
    length is also classified whole. A bag-of-words classifier has no maximum, but other words dilute the features of an
    insult. Its segments have `SEGMENT_CHARACTERS`, and a whole text the 98th percentile of the training lengths.
    `predict_proba` treats each text as one segment.

    Args:
        classifier: The unfitted estimator, which is trained on whole texts.
        positive: The offensive labels. If it is empty, texts are not split.
    """

    _held_out_folds: list[HeldOutFold]

    def __init__(self, classifier: TextClassifier, positive: Sequence[Any]) -> None:
        self.classifier = classifier
        self.positive = positive

    @property
    def holds_out_examples(self) -> bool:
        return self.classifier.holds_out_examples

    @property
    def is_positive(self) -> np.ndarray:
        """The mask of the positive labels among `classes_`."""
        return np.array([label in self.positive for label in self.classes_.tolist()])

    def clean(self, text: str) -> str:
        return normalize_comment(text)

    def get_summary(self) -> dict[str, Any]:
        return self.classifier_.get_summary()

    def score_segments(self, texts: list[str]) -> tuple[SegmentScores, np.ndarray]:
        """Return the scores of the raw `texts`, and the mask of those in which the classifier reads nothing."""
        return self._score_cleaned_segments(self._clean_texts(texts), self.classifier_)

    def score_held_out_segments(self, texts: list[str]) -> tuple[np.ndarray, SegmentScores]:
        """Return the indices of the held-out ones of the training `texts`, and their out-of-fold scores.

        It releases the folds' classifiers, so it can be called once after `fit`.
        """
        folds, self._held_out_folds = self._held_out_folds, []
        scores = [
            self._score_cleaned_segments(self._clean_texts(texts[index] for index in indices), classifier)[0]
            for indices, classifier in folds
        ]
        return np.concatenate([indices for indices, _ in folds]), SegmentScores.concatenate(scores)

    def find_segments(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each segment of the raw `text`, which is split before it is normalized."""
        spans, end = [], 0
        for segment in split_into_segments([text], self.compute_length_ratios)[0] if self.positive else [text]:
            start = text.index(segment, end)
            spans.append((start, end := start + len(segment)))
        return spans

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray:
        """Return the length of each of the raw `texts`, after cleaning, divided by the limit of a segment."""
        return self._compute_cleaned_length_ratios(self._clean_texts(texts))

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        def decode_examples(examples: Examples) -> tuple[list[str], list[Any]]:
            return list(map(_collapse_whitespace, examples.texts)), self._decode_examples(examples)[1]

        classifier = clone(self.classifier).fit(*decode_examples(training), validation and decode_examples(validation))
        self._held_out_folds = classifier.get_held_out_folds()
        self.classifier_ = classifier.get_inference_estimator()
        self.segment_characters_ = SEGMENT_CHARACTERS
        self.whole_characters_ = max(SEGMENT_CHARACTERS, int(np.percentile(list(map(len, training.texts)), 98)))

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return _predict_distinct(self.classifier_, texts)

    def _score_cleaned_segments(self, texts: list[str], classifier: TextClassifier) -> tuple[SegmentScores, np.ndarray]:
        segment_lists = (
            split_into_segments(texts, self._compute_cleaned_length_ratios)
            if self.positive
            else [[text] for text in texts]
        )
        is_empty = np.array([not segments for segments in segment_lists])
        split_indices = [index for index, segments in enumerate(segment_lists) if len(segments) > 1]
        length_ratios = classifier.compute_length_ratios([texts[index] for index in split_indices] or [""])
        if length_ratios is None:
            length_ratios = np.array([len(texts[index]) for index in split_indices]) / self.whole_characters_
            # A full stop or a comma changes the character n-grams of the last word, which is often the insult.
            for index in split_indices:
                segment_lists[index] = [segment.rstrip(".,") or segment for segment in segment_lists[index]]
        whole_indices = list(compress(split_indices, length_ratios <= 1))

        # A repeated segment counts once, so that it does not dilute the others.
        distinct_lists = [dict.fromkeys(segments or [""]) for segments in segment_lists]
        counts = np.fromiter(map(len, distinct_lists), int)
        inputs = [*chain.from_iterable(distinct_lists), *(texts[index] for index in whole_indices)]
        probabilities, whole_probabilities = (
            _predict_distinct(classifier, inputs),
            np.zeros((len(texts), len(self.classes_))),
        )
        whole_probabilities[whole_indices] = probabilities[counts.sum() :]
        return SegmentScores(probabilities[: counts.sum()], counts, whole_probabilities), is_empty

    def _compute_cleaned_length_ratios(self, texts: list[str]) -> np.ndarray:
        if (length_ratios := self.classifier_.compute_length_ratios(texts)) is not None:
            return length_ratios
        return np.fromiter(map(len, map(self.classifier_.clean, texts)), float) / self.segment_characters_

    def get_state(self) -> dict[str, Any]:
        return {
            "classifier": self.classifier_,
            "positive": list(self.positive),
            "characters": self.segment_characters_,
            "whole_characters": self.whole_characters_,
        }

    @classmethod
    def from_state(
        cls, classifier: TextClassifier, positive: list[Any], characters: int, whole_characters: int
    ) -> Self:
        self = cls(classifier, positive)
        self.classifier_, self.classes_ = classifier, classifier.classes_
        self.segment_characters_, self.whole_characters_ = characters, whole_characters
        return self


def _predict_distinct(classifier: TextClassifier, texts: list[str]) -> np.ndarray:
    """Return the probabilities of `texts`, with one prediction per distinct text."""
    text_to_index = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    batches = iter_bounded_batches(map(_collapse_whitespace, text_to_index), _MAX_BATCH_SEGMENTS, _MAX_BATCH_CHARACTERS)
    probabilities = np.concatenate([classifier.predict_proba(batch) for batch in batches])
    return probabilities[[text_to_index[text] for text in texts]]


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
