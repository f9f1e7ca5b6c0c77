"""Low-variance sampling of terms and templates, so that few examples cover many of both."""

import itertools
import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

MAX_COUNTED_TEXTS, MAX_COUNTED_CHARACTERS = 20_000, 500
ABSENT_TERM_WEIGHT = 0.25

Item = TypeVar("Item")


def compute_term_weights(keywords: Sequence[Sequence[str]], texts: Sequence[str]) -> np.ndarray:
    """Return a sampling weight for each term's `keywords`, which grows with the logarithm of their count in `texts`.

    A model learns most about the terms that are frequent in its training set, so these need the most examples.
    """
    stride = 1 + len(texts) // MAX_COUNTED_TEXTS
    corpus = "\n".join(text[:MAX_COUNTED_CHARACTERS] for text in texts[::stride]).casefold()
    counts = [max(corpus.count(keyword.casefold()) for keyword in forms) for forms in keywords]
    return ABSENT_TERM_WEIGHT + np.log1p(counts)


def sample_by_weight(items: Sequence[Item], weights: np.ndarray, count: int, generator: random.Random) -> list[Item]:
    """Return `count` of `items`, in order, by systematic sampling: each count is within 1 of its expected value."""
    positions = (np.arange(count) + generator.random()) / max(count, 1)
    boundaries = np.cumsum(weights)[:-1] / weights.sum()
    return [items[index] for index in np.searchsorted(boundaries, positions)]


def sample_evenly(items: Sequence[Item], count: int, generator: random.Random) -> list[Item]:
    """Return `count` of `items`, in random order. No item is repeated until all have been used."""
    return list(itertools.islice(itertools.cycle(generator.sample(items, len(items))), count))
