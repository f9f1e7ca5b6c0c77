"""The deduplication keys: canonical forms of a text that are equal for duplicates.

Saved models store hashes of these keys, so a released version never changes, and this module imports no other
normalization. To change the key, add a version.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Literal

import regex

# U+FF9E and U+FF9F are letters whose compatibility forms are combining marks.
_LONG_MARK_RUN = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")

_V1_INVISIBLE = regex.compile(
    r"[\xad\u200b\u200c\u200e\u200f\u2060\ufeff\ud800-\udfff]|\u200d(?!\p{Extended_Pictographic})"
)
_V1_ESCAPED_FORMULA = re.compile(r"'(?:[\t\r]|\s*[=+\-@])")
_V1_HANDLE_OR_LINK = regex.compile(r"(?<![\p{L}\p{N}])@\S+|https?://\S+", regex.IGNORECASE)

_V2_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\ud800-\udfff]")
_V2_LINK = re.compile(r"https?://[!-~]*")
_V2_RETWEET_MARKER = re.compile(r"rt(?<!\wrt):? ?(?=@)")
# A handle ends at punctuation. In a script without spaces its end is unknown, so it is kept.
_V2_HANDLE = regex.compile(r"@(?<![\p{L}\p{N}]@)[0-9_\p{Latin}\p{Greek}\p{Cyrillic}]+")
_V2_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_V2_ASCII_SEPARATORS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_V2_HASHTAG = regex.compile(r"#[\p{L}\p{M}\p{N}_]{1,40}[^\p{L}\p{N}]*")
_V2_SYMBOL = regex.compile(r"\p{S}")
_V2_MIN_CHARACTERS_BEFORE_HASHTAGS = 8


def compute_key_v1(text: str) -> str:
    """Return the key of model format 1, which ignores case, whitespace, invisible characters, @handles and URLs."""
    text = _normalize_unicode("NFC", _V1_INVISIBLE.sub("", text))
    text = text[1:] if _V1_ESCAPED_FORMULA.match(text) else text
    return " ".join(_V1_HANDLE_OR_LINK.sub(" ", text).split()).casefold()


def compute_key_v2(text: str) -> str:
    """Return the case-folded NFKC words of `text`, without retweet markers, @handles, URLs and trailing hashtags.

    The key of a text without words consists of its symbols, such as emoji, or else of its punctuation.
    """
    if not text.isascii():
        text = _normalize_unicode("NFKC", _V2_INVISIBLE.sub("", text))
    text = text.casefold()
    if "://" in text:
        text = _V2_LINK.sub(" ", text)
    if "@" in text:
        text = _V2_HANDLE.sub(" ", _V2_RETWEET_MARKER.sub(" ", text))
    if "#" in text and len(key := _join_words(_remove_trailing_hashtags(text))) >= _V2_MIN_CHARACTERS_BEFORE_HASHTAGS:
        return key
    return _join_words(text) or "".join(_V2_SYMBOL.findall(text) or text.split())


KEY_FUNCTIONS: dict[int, Callable[[str], str]] = {1: compute_key_v1, 2: compute_key_v2}
KEY_VERSION = 2
compute_key = KEY_FUNCTIONS[KEY_VERSION]


def _join_words(text: str) -> str:
    if text.isascii():
        return " ".join(text.encode().translate(_V2_ASCII_SEPARATORS).decode().split())
    return " ".join(_V2_WORD.findall(text))


def _remove_trailing_hashtags(text: str) -> str:
    tokens = text.split()
    while tokens and (_V2_HASHTAG.fullmatch(tokens[-1]) or not _V2_WORD.search(tokens[-1])):
        tokens.pop()
    return " ".join(tokens)


def _normalize_unicode(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Return `unicodedata.normalize(form, text)`, whose insertion sort is quadratic in a run of unsorted marks."""
    decomposed_form: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"

    def sort_marks(match: regex.Match[str]) -> str:
        marks = "".join(unicodedata.normalize(decomposed_form, mark) for mark in match[0])
        runs = groupby(marks, key=lambda mark: unicodedata.combining(mark) > 0)
        return "".join(mark for _, run in runs for mark in sorted(run, key=unicodedata.combining))

    return unicodedata.normalize(form, _LONG_MARK_RUN.sub(sort_marks, text))
