"""Replacement of the dotless i (U+0131) in English text."""

import re

import regex

from offlang.normalization.english import is_english_word
from offlang.normalization.handles import IDENTIFIER

_WORD = regex.compile(rf"(?:{IDENTIFIER}|['’]\p{{L}}++)(*SKIP)(*FAIL)|\p{{L}}++", regex.V1 | regex.VERBOSE)
_TURKIC_LETTER = re.compile(r"[çğöşüəÇĞÖŞÜƏİ]")
# Spellings that are frequent in English, and rare in Turkish and Azerbaijani.
_ENGLISH_SPELLING = re.compile(r"w|[cst]h|ck|ou|ee|oo|ıo|^st|^(?:are|[ıi]s)$", re.IGNORECASE)
_MIN_ENGLISH_WORD_FRACTION = 0.75
# A rarer capitalized word can be a name, which occurs in any language.
_MAX_CAPITALIZED_WORD_RANK = 2_000
# Most strings of 2 letters are in the word list.
_MAX_TWO_LETTER_WORD_RANK = 5_000


def replace_dotless_i(text: str) -> str:
    """Return `text` with "i" for each dotless i in an English word, if `text` is English.

    The word list cannot decide that alone, as dots turn many Turkish words into English ones, such as "basin".
    """
    if _TURKIC_LETTER.search(text):
        return text
    words = _WORD.findall(text)
    english_words = list(filter(_is_english_with_dots, words))
    is_mostly_english = len(english_words) >= _MIN_ENGLISH_WORD_FRACTION * len(words)
    if not (is_mostly_english and any(map(_is_evidence_of_english, english_words))):
        return text
    replacements = {word: word.replace("ı", "i") for word in english_words}
    return _WORD.sub(lambda match: replacements.get(match[0], match[0]), text)


def _is_english_with_dots(word: str) -> bool:
    word = word.replace("ı", "i")
    return is_english_word(word, _MAX_TWO_LETTER_WORD_RANK) if len(word) == 2 else is_english_word(word)


def _is_evidence_of_english(word: str) -> bool:
    is_name = word.istitle() and "ı" not in word and not is_english_word(word, _MAX_CAPITALIZED_WORD_RANK)
    return not is_name and bool(_ENGLISH_SPELLING.search(word))
