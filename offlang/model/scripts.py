"""The writing systems of the training texts, and detection of texts in other ones."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import regex

from common.text import remove_handles_and_links
from offlang.normalization import normalize_comment

logger = logging.getLogger("offlang")

# A script is known if this fraction of the training texts, or this many, have a letter of it.
_MIN_TEXT_FRACTION, _MIN_TEXT_COUNT = 0.01, 100
_MAX_SAMPLED_TEXTS = 20_000
_LETTER = regex.compile(r"[\p{L}--\p{Script=Common}]", regex.VERSION1)


def find_scripts(texts: Sequence[str]) -> list[str]:
    """Return the ISO 15924 codes, such as "Latn", of the scripts that are frequent in `texts`."""
    from fontTools.unicodedata import script  # type: ignore[import-untyped]

    step = math.ceil(len(texts) / _MAX_SAMPLED_TEXTS)
    character_sets = [set(_extract_words(text)) for text in texts[::step]]
    letters = _LETTER.findall("".join(set().union(*character_sets)))
    letter_to_script = {letter: script(letter) for letter in letters}
    text_counts = Counter(code for characters in character_sets for code in set(map(letter_to_script.get, characters)))
    min_count = min(_MIN_TEXT_FRACTION * len(texts), _MIN_TEXT_COUNT)
    return sorted(code for code, count in text_counts.items() if code and count * step >= min_count)


def has_unknown_script(texts: Sequence[str], scripts: Sequence[str]) -> np.ndarray:
    """Return whether most letters of each of `texts`, outside handles and URLs, are not in `scripts`."""
    unknown_letter = _compile_unknown_letter(tuple(scripts))
    is_unknown = np.zeros(len(texts), bool)
    for index, text in enumerate(texts):
        if not (text.isascii() and "Latn" in scripts) and unknown_letter.search(text):
            words = _extract_words(text)
            is_unknown[index] = 2 * len(unknown_letter.findall(words)) > len(_LETTER.findall(words))
    return is_unknown


def warn_about_unknown_scripts(text_count: int) -> None:
    """Log a warning if `text_count`, the number of texts with an unknown script, is not 0."""
    if text_count:
        logger.warning(
            "Comments in a script that the model was not trained on: %s. Their predictions are unreliable.",
            f"{text_count:,}",
        )


def _extract_words(text: str) -> str:
    return remove_handles_and_links(normalize_comment(text))


@cache
def _compile_unknown_letter(scripts: tuple[str, ...]) -> regex.Pattern[str]:
    known_letters = "".join(rf"\p{{Script={code}}}" for code in ("Common", *scripts))
    return regex.compile(rf"[\p{{L}}--[{known_letters}]]", regex.VERSION1)
