"""Removal of combining marks that decorate text: strike-through, underlines and stacked marks ("zalgo")."""

import unicodedata

import regex

# The marks that belong to no script, except variation selectors and the keycap, and the archaic Cyrillic marks.
GENERIC_MARKS = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\u20e4-\u20ff\ufe20-\ufe2f]"
_ALPHABETS = r"[\p{L}&&[\p{Latin}\p{Greek}\p{Cyrillic}]]"
# Overlays, enclosing marks, overlines and underlines. No letter is composed with one.
_LINES = rf"[{GENERIC_MARKS}&&[\p{{ccc=Overlay}}\p{{Me}}\u0305\u0332\u0333\u033f\u0347\u035e\u035f]]"
# The accents that orthographies use where no precomposed letter exists, as in Yoruba or stressed Russian.
_ACCENTS = r"[\u0300-\u0304\u0306-\u0308\u030c\u030d\u0323\u0331]"
# The limit of the Stream-Safe Text Format (UAX #15).
_MAX_MARK_COUNT = 30
# With fewer decorated letters, which can be typing errors, the other words keep their combining accents.
_MIN_DECORATED_LETTER_COUNT = 3

_NON_STARTERS = r"[\p{M}\p{Default_Ignorable_Code_Point}\p{Cs}]"
_EXCESS_MARKS = regex.compile(rf"({_NON_STARTERS}{{{_MAX_MARK_COUNT}}}){_NON_STARTERS}++")
_REPEATED_MARK = regex.compile(r"([\p{M}--\p{Variation_Selector}])\1{2,}+", regex.V1)
_LINE = regex.compile(_LINES, regex.V1)
_LINE_ON_LETTER = regex.compile(rf"[\p{{L}}\p{{N}}]\p{{M}}*?{_LINES}", regex.V1)
# In NFC text, each alternative is a use of marks that no orthography has.
_DECORATED_LETTER = regex.compile(
    rf"""
    {_ALPHABETS} (?: {_ACCENTS}?+ [[\p{{Mn}}\p{{Me}}]--{_ACCENTS}--\p{{Variation_Selector}}] | {_ACCENTS}{{2}} )
    | [\p{{L}}--{_ALPHABETS}] \p{{M}}*? {GENERIC_MARKS}
    | (?i:[bcdfhjkpqstvwz]) {_ACCENTS} \p{{L}}
    """,
    regex.V1 | regex.VERBOSE,
)
_DECORATION = regex.compile(rf"(?<={_ALPHABETS})\p{{M}}++|{GENERIC_MARKS}++", regex.V1)
_WORD = regex.compile(r"[\p{L}\p{M}]++")


def limit_combining_marks(text: str) -> str:
    """Return `text` with at most 30 consecutive marks or invisible characters, on which NFC takes linear time."""
    return text if text.isascii() else _EXCESS_MARKS.sub(r"\1", text)


def remove_decorative_marks(text: str) -> str:
    """Return `text` without decorative marks. The accents and vowel signs of plain text are preserved."""
    text = limit_combining_marks(text)
    if _LINE_ON_LETTER.search(text):
        text = _LINE.sub("", text)
    composed = unicodedata.normalize("NFC", text)
    decorated_count = len(_DECORATED_LETTER.findall(composed))
    if decorated_count >= _MIN_DECORATED_LETTER_COUNT:
        if len(text) - len(composed) <= decorated_count // 20:  # `text` was already in NFC, or nearly.
            text = _WORD.sub(_decompose_decorated_word, text)
        text = _DECORATION.sub("", text)
    elif decorated_count:
        text = _WORD.sub(_strip_decorated_word, text)
    return _REPEATED_MARK.sub(r"\1", text)


def _strip_decorated_word(match: regex.Match) -> str:
    is_decorated = _DECORATED_LETTER.search(unicodedata.normalize("NFC", match[0]))
    return _DECORATION.sub("", match[0]) if is_decorated else match[0]


def _decompose_decorated_word(match: regex.Match) -> str:
    """Return the word in NFD if it is decorated, since NFC has then merged some decorative marks into its letters."""
    return unicodedata.normalize("NFD", match[0]) if _DECORATION.search(match[0]) else match[0]
