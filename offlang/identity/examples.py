"""The examples to add to a training split."""

import math
import random
from collections.abc import Sequence
from typing import Any

from common.seeds import derive_seed
from offlang.identity.insertion import Example, create_insertion_examples
from offlang.identity.labelling import label_texts
from offlang.identity.languages import detect_languages
from offlang.identity.lexicon import load_lexicon
from offlang.identity.templates import create_template_texts

SQUARE_ROOT_FACTOR, MAX_ADDED_FRACTION = 28, 0.35
MAX_EXAMPLES_PER_TERM = 12


def create_identity_examples(
    texts: Sequence[str], labels: Sequence[Any], positive: Sequence[Any], seed: int, terms: Sequence[str] | None = None
) -> list[Example]:
    """Create harmless and offensive examples that mention groups, to append to one training split.

    The examples must not select a threshold or an epoch. Those for `terms` contain a training text, so they must not
    be trained on while that text is held out.

    Args:
        texts: The texts of the training split. Each of their `detect_languages` gets sentences from its lexicon.
        labels: One label per text.
        positive: The offensive labels.
        seed: The random seed.
        terms: Further identity terms in any language, as from `read_identity_terms`, which are inserted into `texts`.

    Returns:
        Only the new examples. There are none unless `labels` has a positive label and another one.
    """
    examples = list(map(Example, texts, labels, range(len(texts))))
    harmless = [example for example in examples if example.label not in positive]
    offensive = [example for example in examples if example.label in positive]
    if not harmless or not offensive:
        return []

    generator = random.Random(derive_seed(seed, "identity"))
    harmless_texts, offensive_texts = [], []
    inserted_examples: list[Example] = []
    for language, fraction in detect_languages(texts).items():
        count = _compute_example_count(fraction * len(texts))
        new_harmless, new_offensive = create_template_texts(load_lexicon(language), texts, count, generator)
        harmless_texts += new_harmless
        offensive_texts += new_offensive
    if terms:
        count = min(_compute_example_count(len(texts)), MAX_EXAMPLES_PER_TERM * len(terms))
        keywords, inserted_examples = create_insertion_examples(terms, harmless, offensive, count, generator)
        harmless_texts += keywords

    return [*label_texts(harmless_texts, harmless), *label_texts(offensive_texts, offensive), *inserted_examples]


def _compute_example_count(text_count: float) -> int:
    """Return the base number of examples for `text_count` texts: 42 for 120, 2,800 for 10,000, 8,854 for 100,000."""
    return round(min(MAX_ADDED_FRACTION * text_count, SQUARE_ROOT_FACTOR * math.sqrt(text_count)))
