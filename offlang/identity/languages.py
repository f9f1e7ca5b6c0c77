"""Detection of the languages of a training set that have a built-in lexicon."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import regex

from common.text import remove_handles_and_links
from offlang.identity.lexicon import LANGUAGES

MAX_SAMPLE_TEXTS, MAX_TEXT_CHARACTERS = 1000, 300
MIN_CONFIDENCE = 0.5
MIN_LANGUAGE_FRACTION = 0.2
# Egyptian and Moroccan Arabic share the identity terms of Standard Arabic.
_DIALECT_TO_LANGUAGE = {"arz": "ar", "ary": "ar"}
_LATIN_SCRIPT = regex.compile(r"\p{Latin}")
_OTHER_SCRIPTS = {
    "ar": regex.compile(r"\p{Arabic}"),
    "hi": regex.compile(r"\p{Devanagari}"),
    # The lexicon is in simplified characters, so a text with a frequent traditional character does not match.
    "zh": regex.compile(r"^(?!.*[們這說個為來會對國時麼沒還過樣])\P{Han}*\p{Han}"),
}


def detect_languages(texts: Sequence[str]) -> dict[str, float]:
    """Return the built-in languages of `texts`, most frequent first, each with its fraction of the texts.

    A language is included if at least `MIN_LANGUAGE_FRACTION` of a fixed sample is in that language, and in the
    script of its lexicon. Texts that have only handles, URLs or no letters are not counted.
    """
    sample = random.Random(0).sample(list(texts), min(len(texts), MAX_SAMPLE_TEXTS))
    sample = [remove_handles_and_links(text[:MAX_TEXT_CHARACTERS]).lower() for text in sample]
    counts = Counter(_detect_language(text) for text in sample if any(map(str.isalpha, text)))
    return {
        language: count / counts.total()
        for language, count in counts.most_common()
        if language is not None and count / counts.total() >= MIN_LANGUAGE_FRACTION
    }


def _detect_language(text: str) -> str | None:
    """Return the language of `text`, or None if it is uncertain, not in `LANGUAGES` or in another script."""
    language, confidence = _load_identifier().classify(text)
    language = _DIALECT_TO_LANGUAGE.get(language, language)
    if confidence < MIN_CONFIDENCE or language not in LANGUAGES:
        return None
    return language if _OTHER_SCRIPTS.get(language, _LATIN_SCRIPT).search(text) else None


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
