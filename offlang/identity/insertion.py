"""Examples for the user's own identity terms, which need no templates: the terms are inserted into training texts."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from offlang.identity.sampling import compute_term_weights, sample_by_weight, sample_evenly

# The fraction of the examples that are a term alone. Half of the others are harmless, and half are offensive.
KEYWORD_FRACTION = 0.3
# A term has more influence on the loss of a short text, which is also cheaper to train on.
SHORTEST_TEXT_FRACTION = 0.25


class Example(NamedTuple):
    """A labelled text. `source_index` is the index of the training text that it contains, or -1."""

    text: str
    label: Any
    source_index: int = -1


def create_insertion_examples(
    terms: Sequence[str], harmless: list[Example], offensive: list[Example], count: int, generator: random.Random
) -> tuple[list[str], list[Example]]:
    """Create about `count` examples for `terms`.

    Args:
        terms: The identity terms.
        harmless: The training examples whose label is not positive.
        offensive: The training examples whose label is positive.
        count: The number of examples to create.
        generator: The source of randomness.

    Returns:
        Terms alone, which are harmless, and training examples with a term inserted, which keep their labels.
    """
    weights = compute_term_weights([[term] for term in terms], [example.text for example in harmless + offensive])
    keywords = sample_by_weight(terms, weights, round(KEYWORD_FRACTION * count), generator)
    inserted_terms = sample_by_weight(terms, weights, (count - len(keywords)) // 2, generator)
    return keywords, [
        *_insert_terms(inserted_terms, harmless, generator),
        *_insert_terms(inserted_terms, offensive, generator),
    ]


def _insert_terms(terms: list[str], examples: list[Example], generator: random.Random) -> list[Example]:
    """Insert each of `terms` at a random word boundary of one of the shortest `examples`."""
    shortest = sorted(examples, key=lambda example: len(example.text))[
        : 1 + int(SHORTEST_TEXT_FRACTION * len(examples))
    ]
    results = []
    for term, example in zip(terms, sample_evenly(shortest, len(terms), generator), strict=True):
        words = example.text.split()
        words.insert(generator.randint(0, len(words)), term)
        results.append(example._replace(text=" ".join(words)))
    return results
