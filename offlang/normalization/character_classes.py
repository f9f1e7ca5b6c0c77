"""Fast classification of the characters of a text, for the checks that precede each normalization step."""

import regex

from common.code_points import CodePointTable, encode_code_points
from offlang.normalization.compatibility import STYLED_FORMS
from offlang.normalization.homoglyphs import HOMOGLYPH_LETTERS
from offlang.normalization.marks import GENERIC_MARKS

# The first pattern that matches a character determines its class: invisible, regional indicator, decorative mark,
# virama, other mark, tatweel, styled, Latin, Cyrillic, Greek and similar, other letter, digit, symbol, or separator.
_CLASS_PATTERNS = {
    "I": r"[\p{Default_Ignorable_Code_Point}\p{Cs}\u2800\ufff9-\ufffb[\p{Cc}--\s]]",
    "R": r"\p{RI}",
    "D": GENERIC_MARKS,
    "v": r"\p{InCB=Linker}",
    "m": r"\p{M}",
    "T": r"\u0640",
    "S": rf"[{STYLED_FORMS}--[\p{{NFC_QC=N}}\p{{Zs}}]]",
    "a": r"[\p{L}&&\p{Latin}]",
    "c": r"[\p{L}&&\p{Cyrillic}]",
    "g": HOMOGLYPH_LETTERS,
    "x": r"\p{L}",
    "0": r"[0-9$]",
    "!": r"[@!|€]",
    " ": r"(?s:.)",
}
_CLASSES = [(ord(name), regex.compile(pattern, regex.V1)) for name, pattern in _CLASS_PATTERNS.items()]


def _classify_character(character: str) -> int:
    return next(name for name, pattern in _CLASSES if pattern.match(character))


_ASCII_TABLE = bytes(_classify_character(chr(code_point)) for code_point in range(256))
_TABLE = CodePointTable(_classify_character)


def classify_characters(text: str) -> str:
    """Return one ASCII character per character of `text`: the key of its class in `_CLASS_PATTERNS`."""
    if text.isascii():
        return text.encode().translate(_ASCII_TABLE).decode()
    return _TABLE.get_values(encode_code_points(text)).decode()
