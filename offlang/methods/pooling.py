"""Pooling of the probabilities of a text's segments into the probabilities of the text."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

# Keeps the logarithm finite: a random forest can predict exactly 0.
_EPSILON = 1e-7
# However long a text is, its highest segment is diluted by at most this many segments.
MAX_DILUTION = 500
# With 1, pooling is a plain mean of odds. A higher value flags fewer long harmless texts at the same recall.
LENGTH_EXPONENT = 1.4


class Pooling(NamedTuple):
    """The fitted parameters of `SegmentScores.pool`.

    Attributes:
        temperature: A low value approaches the maximum over the segments.
        segment_counts: Increasing segment counts, between whose logarithms `offsets` is interpolated.
        offsets: The log-odds that are added to a text with each of `segment_counts`.
    """

    temperature: float
    segment_counts: Sequence[float] = (1,)
    offsets: Sequence[float] = (0,)

    def add_offset(self, segment_count: float, offset: float) -> "Pooling":
        """Return a copy with `offset` for texts of `segment_count` segments or more."""
        return Pooling(self.temperature, [*self.segment_counts, segment_count], [*self.offsets, offset])

    def compute_offsets(self, segment_counts: np.ndarray) -> np.ndarray:
        """Return the offset of a text with each of `segment_counts`."""
        return np.interp(np.log(segment_counts), np.log(self.segment_counts), self.offsets)


class SegmentScores(NamedTuple):
    """The uncalibrated probabilities of the segments of several texts.

    Attributes:
        probabilities: Of shape (segments, classes). The segments of a text are consecutive.
        counts: The number of segments of each text, which is at least 1.
        whole_probabilities: Of shape (texts, classes), for each text read at once. Zeros if it was not.
    """

    probabilities: np.ndarray
    counts: np.ndarray
    whole_probabilities: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Return the scores of the texts of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def starts(self) -> np.ndarray:
        """The index of the first segment of each text."""
        return np.cumsum(self.counts) - self.counts

    def join(self, text_indices: np.ndarray) -> "SegmentScores":
        """Return the scores of longer texts, each joining the texts in one row of the matrix `text_indices`."""
        counts = self.counts[text_indices.ravel()]
        shifts = self.starts[text_indices.ravel()] - (np.cumsum(counts) - counts)
        segment_indices = np.repeat(shifts, counts) + np.arange(counts.sum())
        no_probabilities = np.zeros((len(text_indices), self.probabilities.shape[1]))
        return SegmentScores(
            self.probabilities[segment_indices], self.counts[text_indices].sum(axis=1), no_probabilities
        )

    def compute_log_odds(self, is_positive: np.ndarray) -> np.ndarray:
        """Return each segment's log-odds of the classes in the mask `is_positive`."""
        return np.log((self.probabilities @ is_positive + _EPSILON) / (self.probabilities @ ~is_positive + _EPSILON))

    def pool(self, is_positive: np.ndarray, pooling: Pooling) -> np.ndarray:
        """Return the (texts, classes) probabilities. A text with one segment has that segment's.

        With log-odds z for each of n segments and the temperature T of `pooling`, a text has the log-odds
        T * log(sum(exp(z / T)) / n ** `LENGTH_EXPONENT`) + offset(n), and at most those of its highest segment. That
        segment and the whole text divide the probability among the classes in the mask `is_positive`, and among the
        others. If the whole text has a higher positive probability, it decides alone: some offence spans segments.
        """
        if len(self.probabilities) == len(self.counts):
            return self.probabilities
        log_odds, starts, temperature = self.compute_log_odds(is_positive), self.starts, pooling.temperature
        max_log_odds = np.maximum.reduceat(log_odds, starts)
        differences = log_odds - np.repeat(max_log_odds, self.counts)
        mean_ratios = np.add.reduceat(np.exp(differences / temperature), starts) / self.counts**LENGTH_EXPONENT
        dilutions = temperature * np.log(np.maximum(mean_ratios, MAX_DILUTION**-LENGTH_EXPONENT))
        pooled_log_odds = max_log_odds + np.minimum(dilutions + pooling.compute_offsets(self.counts), 0)

        max_indices = np.flatnonzero(differences == 0)
        highest = self.probabilities[max_indices[np.searchsorted(max_indices, starts)]]
        is_same_group = is_positive == is_positive[:, None]  # (classes, classes)
        mixture = highest + self.whole_probabilities + _EPSILON
        fractions = mixture / (mixture @ is_same_group)
        pooled = fractions * expit(pooled_log_odds[:, None] * np.where(is_positive, 1, -1))
        pooled = np.where(self.counts[:, None] == 1, highest, pooled)
        is_whole_higher = self.whole_probabilities @ is_positive > pooled @ is_positive
        return np.where(is_whole_higher[:, None], self.whole_probabilities, pooled)
