"""Shortening of stretched letters."""

import re

import regex

from offlang.normalization.english import is_english_word
from offlang.normalization.handles import IDENTIFIER

# In the other scripts, a character is a syllable or words are unspaced, so plain text repeats characters.
_LETTERS = r"[\p{L}--[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_WORD = regex.compile(
    rf"""
    (?:{IDENTIFIER}|\#\w++)(*SKIP)(*FAIL)
    | (?<![\p{{N}}{_LETTERS}]) {_LETTERS} [\p{{M}}{_LETTERS}]*+ (*SKIP) (?!\p{{N}})
    """,
    regex.V1 | regex.VERBOSE,
)
_STRETCHED_TOKEN = re.compile(r"(?<!\S)\S*?(\w)\1\1\S*", re.IGNORECASE)
_STRETCHED_LETTER = regex.compile(r"(\p{L})\1{2,}+", regex.IGNORECASE)
_TATWEEL = regex.compile(r"(?<=\p{Arabic}\p{M}?)\u0640++(?=\p{Arabic})")
_PLAIN_WORD = regex.compile(
    r"""
    (?i:(\p{L})\1*+) | \p{Lu}{4}s?  # Interjections and abbreviations: "zzz", "IEEE".
    | M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})
    """,
    regex.VERBOSE,
)
# Three equal letters are correct in German compounds ("Schifffahrt") and Romanian plurals ("copiii").
_PLAIN_TRIPLE = regex.compile(r"(?<=\p{L}[aeiouäöü])([flmnprst])\1\1(?!\1)\p{Ll}{3}|(?<=[^aeiou])iii$")
# Where a run is more probably a stretched double letter than a stretched single one.
_DOUBLE_LETTER = regex.compile(r"(?<=[aeiou])(?:[fgl]|s++\p{L})|(?<=^a)s|(?<=\p{L})o++[dfklm]", regex.IGNORECASE)
_THREE_PAIRS = re.compile(r"(\w)\1(\w)\2(\w)\3", re.IGNORECASE)
_DOUBLED_WORD = re.compile(r"(?i:(.)\1)(?:(.)\2)*+")
_COLOUR_OR_DATE_FORMAT = re.compile(r"[a-f]{3}|[dhmsy]+", re.IGNORECASE)
# A word of fewer pairs must be English, and frequent if it has 3, since plain text has some, such as Finnish "uuttaa".
_MIN_UNAMBIGUOUS_PAIR_COUNT, _MAX_SHORT_WORD_RANK = 5, 25_000


def shorten_doubled_words(text: str) -> str:
    """Return `text` with one letter per pair in the words whose letters are all doubled, such as "ffooooll".

    A word that can be plain text, such as "aa", is shortened only if `text` also has a word that cannot.
    """
    if not _THREE_PAIRS.search(text):
        return text
    doubled_words = filter(_DOUBLED_WORD.fullmatch, _WORD.findall(text))
    words = {word: word[::2] for word in doubled_words if not _STRETCHED_LETTER.search(word[::2])}
    if not any(map(_is_improbable_if_doubled, words.values())):
        return text
    return _WORD.sub(lambda match: words.get(match[0], match[0]), text)


def _is_improbable_if_doubled(word: str) -> bool:
    if len(word) < 3 or _COLOUR_OR_DATE_FORMAT.fullmatch(word):
        return False
    if len(word) == 3:
        return is_english_word(word, _MAX_SHORT_WORD_RANK)
    return len(word) >= _MIN_UNAMBIGUOUS_PAIR_COUNT or is_english_word(word)


def shorten_stretched_letters(text: str) -> str:
    """Return `text` with each run of 3 or more equal letters shortened to 1 or 2, and without Arabic tatweels."""
    if "\u0640" in text:
        text = _TATWEEL.sub("", text)
    return _STRETCHED_TOKEN.sub(lambda token: _WORD.sub(lambda word: _shorten_word(word[0]), token[0]), text)


def _shorten_word(word: str) -> str:
    if not _STRETCHED_LETTER.search(word) or _PLAIN_WORD.fullmatch(word):
        return word
    runs = list(_STRETCHED_LETTER.finditer(word))
    if len(runs) == 1 and _PLAIN_TRIPLE.match(word, runs[0].start()):
        return word
    run_lengths = [len(run[0]) for run in runs]
    if sum(run_lengths) == len(word):
        # Every letter is stretched, so a double letter has twice the length of the others.
        double_length = 2 * min(run_lengths)
        return "".join(run[0][: 2 if len(run[0]) >= double_length else 1] for run in runs)
    return _STRETCHED_LETTER.sub(lambda run: run[0][: 2 if _DOUBLE_LETTER.match(word, run.start()) else 1], word)
