"""Folding of styled letters, such as bold, circled or full-width ones, to plain letters.

NFKC alone would also change plain text: Thai SARA AM, Hangul jamo, CJK punctuation, fractions, exponents and emoji.
"""

import unicodedata
from functools import cache

import regex

# These blocks have the small capitals and the negative enclosed letters, which have no decomposition.
_NAMED_FORMS = (
    r"\p{Block=IPA_Extensions}\p{Block=Phonetic_Extensions}\p{Block=Latin_Extended_D}"
    r"\p{Block=Enclosed_Alphanumeric_Supplement}"
)
# A character class that includes every character that this module can change.
STYLED_FORMS = rf"[[\p{{NFKC_QC=N}}{_NAMED_FORMS}]--[\xa0…]]"
_STYLED_FORM = regex.compile(STYLED_FORMS, regex.V1)
# These forms fold to lower case: most have only capitals, which would change the tokens of a cased model.
_LETTER_NAME = regex.compile(
    r"LATIN (?:LETTER SMALL CAPITAL|SMALL LETTER SCRIPT) (?P<letter>[A-Z])|LATIN SMALL LETTER (?P<letter>A)LPHA"
    r"|(?:PARENTHESIZED|NEGATIVE CIRCLED|(?:NEGATIVE )?SQUARED) LATIN (?:CAPITAL|SMALL) LETTER (?P<letter>[A-Z])"
)
_POSITIONAL_FORM = regex.compile(r"[\p{dt=Initial}\p{dt=Medial}\p{dt=Final}\p{dt=Isolated}]")
_LIGATURE = regex.compile(r"[\p{Block=Alphabetic_Presentation_Forms}&&\p{Latin}]", regex.V1)
# In plain text, these are emoji, ordinal indicators, exponents, Roman numerals, list markers or CJK typography.
_AMBIGUOUS_FORM = regex.compile(
    r"[\p{Emoji}\p{dt=Super}\p{dt=Sub}\p{Nl}\p{No}\p{P}\p{Z}\p{Sm}\p{Sc}\p{Sk}[\p{dt=Wide}&&\p{N}]]", regex.V1
)
_CJK_LETTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_EMOJI_LETTER_IN_WORD = regex.compile(r"([\p{Emoji}&&\p{Alphabetic}])\ufe0f?(?=[a-z]{2})", regex.V1)
_STYLED_RUN = regex.compile(
    rf"(?:[{STYLED_FORMS}&&\p{{Alphabetic}}&&[\p{{Latin}}\p{{Common}}]]\ufe0f? ?){{3}}", regex.V1
)


def fold_styled_letters(text: str) -> str:
    """Return `text` with plain letters for the styled ones.

    A form that also occurs in plain text is folded only if `text` has 3 consecutive styled letters. Beside CJK
    letters, full-width punctuation is never folded.
    """
    if not any(map(_get_plain_form, _STYLED_FORM.findall(text))):
        return text
    is_styled, has_cjk_letter = bool(_STYLED_RUN.search(text)), bool(_CJK_LETTER.search(text))

    def fold_character(match: regex.Match) -> str:
        plain_form = _get_plain_form(match[0]) or match[0]
        if _AMBIGUOUS_FORM.match(match[0]) and not (is_styled and (plain_form.isalpha() or not has_cjk_letter)):
            return match[0]
        return plain_form

    text = _EMOJI_LETTER_IN_WORD.sub(lambda match: _get_plain_form(match[1]) or match[0], text)
    return _STYLED_FORM.sub(fold_character, text)


@cache
def _get_plain_form(character: str) -> str | None:
    """Return the plain form of `character`, or None if it is not a styled form."""
    decomposed = unicodedata.normalize("NFKC", character)
    for candidate in (character, decomposed) if len(decomposed) == 1 else (character,):
        if name := _LETTER_NAME.fullmatch(unicodedata.name(candidate, "")):
            return name["letter"].lower()
    if _POSITIONAL_FORM.match(character) or _LIGATURE.match(character):
        return decomposed if decomposed.isalpha() and len(decomposed) <= 3 else None
    if len(decomposed) > 1 or decomposed == character:
        return None
    decomposition_type = unicodedata.decomposition(character).partition(" ")[0]
    if decomposition_type in ("<font>", "<wide>") or (decomposition_type == "<circle>" and decomposed.isascii()):
        return decomposed
    return decomposed if decomposed.isalpha() and unicodedata.name(decomposed).startswith("LATIN") else None
