"""Joining of letters that are separated by spaces or punctuation."""

from itertools import pairwise

import regex

from offlang.normalization.english import is_english_word, split_into_words
from offlang.normalization.handles import IDENTIFIER
from offlang.normalization.leetspeak import decode_leetspeak

# One letter with its marks, one Indic conjunct or detached vowel sign, or one substitute for a letter.
_ELEMENT = r"""
    (?P<element> (?>[\p{L}[\p{M}--\p{Inherited}]]\p{M}*+(?:(?<=\p{InCB=Linker})\p{L}\p{M}*+)*+ | [013457$]) )
    (?![\p{L}\p{N}])
"""
_SYMBOL = r"[[\p{P}\p{S}]--['’$@!?:=()\\\[\]\"“”，。、！？：；…]]"
# In order of increasing width, so that a wider separator remains as a word boundary.
_SEPARATORS = (
    rf"(?:{_SYMBOL}{{1,5}}+|[\t\p{{Zs}}--\x20])",
    r"\x20",
    r"\r?\n",
    rf"(?(separator)(?P=separator)|(?P<separator>\x20{{2,4}}+|\x20?[{_SYMBOL}--[,;]]\x20))",
)
_RUNS = [
    regex.compile(
        rf"""
        (?:{IDENTIFIER})(*SKIP)(*FAIL)
        | (?<![\p{{L}}\p{{M}}\p{{N}}]|\p{{L}}['’]|\b\p{{L}}\.) {_ELEMENT} (?:{separator}{_ELEMENT})++
        """,
        regex.V1 | regex.VERBOSE,
    )
    for separator in _SEPARATORS
]
_MIN_RUN_LENGTH = 3
# Rarer English words of 3 letters are mostly abbreviations.
_MAX_SHORT_WORD_RANK = 20_000
# The limit per text on the letters that `split_into_words` receives, since it takes about 15 microseconds for each.
_MAX_SEGMENTED_LETTER_COUNT = 10_000
# The one-letter words and chat abbreviations of languages in the Latin, Cyrillic, Greek and Arabic scripts.
_VOWEL_WORDS = frozenset("aeiouyàáéèóôåøöơờừạởýq" + "аиоуяієв" + "ηοή" + "و")
_ONE_LETTER_WORDS = _VOWEL_WORDS | frozenset("cdkmnrvwxz" + "бжзйкс" + "σ" + "بعفي")
# A consonant with the inherent vowel or, in Devanagari, a short one, which is a syllable but rarely a word.
_INDIC_NON_WORD = regex.compile(r"(?![नव]$|कि$)(?:\p{InSC=Consonant}\u093c?[\u093f\u0941]?|\p{M}+)")
_INDIC_LETTER = regex.compile(r"\P{InSC=Other}")
_HANGUL_LETTER = regex.compile(r"\p{Hangul}")
_MIN_HANGUL_RUN_LENGTH = 6
_CLOSED_SYLLABLE = regex.compile(r"[^aeiou]+[aeiou][^aeiou]+|[aeiou]([^aeiou])\1", regex.IGNORECASE)


def join_spaced_letters(text: str) -> str:
    """Return `text` without the separators in runs of single letters.

    A run that can be plain text, such as "u r a", is joined only if `text` also has a run that cannot.
    """
    if not has_spelled_word(text):
        return text
    remaining_letter_count = _MAX_SEGMENTED_LETTER_COUNT

    def join_run(match: regex.Match) -> str:
        nonlocal remaining_letter_count
        elements = match.captures("element")
        if not _is_joinable(match):
            return match[0]
        if " " not in match[0] or len(elements) > remaining_letter_count:
            return "".join(elements)
        remaining_letter_count -= len(elements)
        return " ".join(split_into_words(decode_leetspeak("".join(elements))))

    for pattern in _select_patterns(text):
        text = pattern.sub(join_run, text)
    return text


def has_spelled_word(text: str) -> bool:
    """Return whether `text` has a run of single letters that is improbable in plain text."""
    return any(_is_spelled_word(match) for pattern in _select_patterns(text) for match in pattern.finditer(text))


def _select_patterns(text: str) -> list[regex.Pattern]:
    """Return the patterns of `_RUNS` that can match `text`. One that fails is slow on a long run of letters."""
    return _RUNS if "  " in text or not text.replace(" ", "").isalnum() else _RUNS[1:2]


def _is_joinable(match: regex.Match) -> bool:
    """Return whether to join the run `match` in a text that has a spelled word."""
    elements = match.captures("element")
    word = "".join(elements)
    if len(elements) < _MIN_RUN_LENGTH:
        return word.isalpha() and word.lower() != word.upper() and match[0] == " ".join(elements)
    return not _is_enumeration(elements) and not _is_initialism(match)


def _is_spelled_word(match: regex.Match) -> bool:
    """Return whether the run `match` is improbable in plain text."""
    elements = match.captures("element")
    if len(elements) < _MIN_RUN_LENGTH or _is_enumeration(elements) or _is_initialism(match):
        return False
    word, has_spaces = "".join(elements), match[0].split() == elements
    if any(map(str.isdigit, elements)) and (len(elements) == _MIN_RUN_LENGTH or not word.isascii()):
        return False
    if _HANGUL_LETTER.match(word):
        return not has_spaces or len(elements) >= _MIN_HANGUL_RUN_LENGTH
    if _INDIC_LETTER.match(word) and not word[0].isascii():
        return any(map(_INDIC_NON_WORD.fullmatch, elements))
    if has_spaces:
        return _is_spaced_word(word.lower())
    return len(elements) > _MIN_RUN_LENGTH or not word.isascii() or bool(_CLOSED_SYLLABLE.fullmatch(word))


def _is_spaced_word(word: str) -> bool:
    """Return whether the letters of `word` are improbable as a sequence of one-letter words."""
    if len(word) > _MIN_RUN_LENGTH:
        return not _VOWEL_WORDS.issuperset(word)
    return not _ONE_LETTER_WORDS.issuperset(word) or is_english_word(word, _MAX_SHORT_WORD_RANK)


def _is_enumeration(elements: list[str]) -> bool:
    """Return whether `elements` are mostly numbers, one repeated letter, or consecutive letters of an alphabet."""
    for step in (0, 1):
        if all(ord(second[0]) - ord(first[0]) == step for first, second in pairwise(elements)):
            return True
    return 2 * sum(map(str.isdigit, elements)) > len(elements) and not _is_encoded_english("".join(elements))


def _is_encoded_english(word: str) -> bool:
    """Return whether `word` has 2 or more letters, and is English if its digits are decoded, as "1d10t" is."""
    return sum(map(str.isalpha, word)) >= 2 and is_english_word(split_into_words(decode_leetspeak(word))[-1])


def _is_initialism(match: regex.Match) -> bool:
    """Return whether the run `match` has the form of "U.S.A.", "N.A.T.O", "a.k.a." or "J. R. R."."""
    elements = match.captures("element")
    word = "".join(elements)
    if match[0].replace(" ", "") != ".".join(elements):
        return False
    has_final_dot = match.string.startswith(".", match.end())
    if word.lower() == word.upper():
        return has_final_dot and len(elements) <= 4
    if not word.isupper():
        return has_final_dot and len(elements) == 3 and not _CLOSED_SYLLABLE.fullmatch(word)
    return len(elements) == 3 or (len(elements) == 4 and not _CLOSED_SYLLABLE.fullmatch(word))
