"""Decoding of digits and symbols that replace letters in Latin-script words."""

import re
import string

import regex

from offlang.normalization.english import is_english_word
from offlang.normalization.handles import IDENTIFIER

_TO_LETTERS = str.maketrans("013456789@$!|", "oieasgtbgasil")
_WORD = regex.compile(
    rf"""
    (?:{IDENTIFIER})(*SKIP)(*FAIL)
    | (?<![\w$]) (?:\#|(?<!\S)!(?=\p{{Latin}}{{3}}))?+
      (?:[\p{{Latin}}0-9$]|(?<=[\p{{Latin}}0-9$])[@!|](?=[\p{{Latin}}0-9$]))++ (*SKIP) (?!\w|://)
    """,
    regex.V1 | regex.VERBOSE,
)
_MAX_WORD_LENGTH = 30
_SUBSTITUTE = re.compile(r"[0-9@$!|]")
# A word that matches is never decoded.
_NOT_ENCODED = regex.compile(
    r"""
    ^\P{L}*$ | 2 | (?<![\p{L}169])[69] | [69](?![\p{L}369]) | (?<!\d)1[69](?![69])  # These digits are numbers.
    | ^\$?\d+(?i:st|th|[ap]m|[ckm]?[gm]|[gkm]b|[bdhkpsx]|bn|ft|yrs?)$ | ^\d*3(?i:rd)$  # Ordinals and units.
    | ^\d+x\d+$ | ^(?i:mp|ps)\d                           # Dimensions, file formats and consoles.
    | ^\p{Lu}{0,3}\$\d*$ | ^\$\p{Lu}{1,5}$ | \$\d\d       # Currencies and stock symbols.
    | \p{Ll}[@!|]\p{Lu} | [@!|]\p{Lu}\p{Ll}  # A handle or a sentence without a preceding space.
    """,
    regex.VERBOSE,
)
# A word that matches is not evidence of leetspeak.
_COMPOUND = regex.compile(
    r"""
    ^\# | \d\p{Lu}\p{Ll} | \p{Ll}\d+\p{Lu}  # Hashtags and camel case.
    | ^\p{L}{3,}(?:4|1\d|[3-9]0)\p{L}{3,}$  # A number between two words.
    | ^\d{1,2}[dhmp]\d{1,2}[hms]?$ | ^s\d\de\d\d$ | ^0x  # Times, episodes and hexadecimal numbers.
    | ^\p{L}\p{L}(\d)(?!\1)\d$ | ^\d\d\p{L}\p{L}$ | ^[^aeiou]\d+s$  # "AR15", "80er", "k8s".
    """,
    regex.VERBOSE,
)
# A word that matches can be a code, such as "H1N1", "w3c", "AK47s" or "i18n".
_CODE = regex.compile(r"\P{Ll}*|.\d.|\p{L}{1,3}\d+s|\p{L}1\d\p{L}")
_ENCODED = regex.compile(
    r"""
    \p{L}[0-9@$]+\p{L} | [aeiou](?:55|\$\$) | ^[0$]\p{Ll}{3} | ^\d\p{L}{2,}\d$
    | (?i: ^[b-df-hj-np-tv-xz]+[!|] | ![b-df-hj-np-tv-xz]+$ )  # One side of the symbol has no vowel.
    """,
    regex.VERBOSE,
)
_AT_BESIDE_VOWEL = regex.compile(r"[aeiou]@|@[aeiou]", regex.IGNORECASE)
_MIN_PLAIN_WORD_LENGTH = 3
# "1" replaces "l" instead of "i" if it is doubled, beside an "i", or before a vowel at the start of a syllable.
_ONE_FOR_L = regex.compile(
    r"(?<=[aeiou034]1?)1(?=1)|(?<=[aeiou034]1|i)1|(?<=^|[aeiou034])1(?=[aeiouy034])|1(?=i)", regex.I
)


def decode_leetspeak(text: str) -> str:
    """Return `text` with letters for the digits and symbols that replace them. Numbers are never decoded.

    A word such as "5hit" has the form of "4chan" or "win7", so it is decoded only if `text` also has a word that is
    improbable in plain text.
    """
    tokens = " ".join(filter(_SUBSTITUTE.search, text.split()))
    words = set(filter(_is_decodable, _WORD.findall(tokens)))
    encoded_words = set(filter(_is_encoded, words))
    if not encoded_words:
        return text
    words = encoded_words | {word for word in words if _is_consistent(word)}
    return _WORD.sub(lambda match: _decode_word(match[0]) if match[0] in words else match[0], text)


def _is_decodable(word: str) -> bool:
    return len(word) <= _MAX_WORD_LENGTH and bool(_SUBSTITUTE.search(word)) and not _NOT_ENCODED.search(word)


def _is_encoded(word: str) -> bool:
    """Return whether `word` is improbable in plain text, by its form or because it decodes to an English word."""
    if _COMPOUND.search(word):
        return False
    if _ENCODED.search(word) and not _CODE.fullmatch(word) and not _AT_BESIDE_VOWEL.search(word):
        return True
    # In "4head" and "plan3", the letters are a word without the digit.
    letters = word.strip(string.digits)
    is_numbered_word = len(letters) >= _MIN_PLAIN_WORD_LENGTH and is_english_word(letters)
    return (len(word) > 3 or letters == word) and not is_numbered_word and is_english_word(_decode_word(word))


def _is_consistent(word: str) -> bool:
    """Return whether no letter occurs in `word` both plain and replaced, as "a" does in "4chan"."""
    return set(word.lower()).isdisjoint("".join(_SUBSTITUTE.findall(word)).translate(_TO_LETTERS))


def _decode_word(word: str) -> str:
    decoded = _ONE_FOR_L.sub("l", word).translate(_TO_LETTERS)
    return decoded.upper() if word.isupper() and sum(map(str.isalpha, word)) > 1 else decoded
