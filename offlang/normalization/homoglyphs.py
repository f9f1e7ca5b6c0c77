"""Replacement of look-alike letters in mixed-script words, by Unicode's confusables data (UTS #39)."""

import string
import unicodedata
from collections import Counter
from functools import cache

import regex

from offlang.normalization.handles import IDENTIFIER

# The letters that can be replaced. Other scripts, such as Arabic or Han, adjoin Latin letters in plain text.
HOMOGLYPH_LETTERS = r"[\p{L}&&[\p{Cased}\p{Lisu}\p{Canadian_Aboriginal}]--\p{Common}]"
_WORD = regex.compile(rf"(?:{IDENTIFIER})(*SKIP)(*FAIL)|{HOMOGLYPH_LETTERS}++", regex.V1 | regex.VERBOSE)
_HOMOGLYPH_LETTER = regex.compile(HOMOGLYPH_LETTERS, regex.V1)
# The basic letters of the scripts to which a word can be converted.
_ALPHABETS = {
    "LATIN": string.ascii_letters,
    "CYRILLIC": "".join(map(chr, [*range(0x410, 0x450), 0x406, 0x408, 0x456, 0x458])),
    "GREEK": "".join(map(chr, range(0x391, 0x3CA))),
}
# A shorter mixed-script word can be a unit or a formula.
_MIN_WORD_LENGTH = 3
# Common substitutes that the confusables data does not map to an ASCII letter.
_ADDITIONAL_HOMOGLYPHS = dict(zip("ηωμπςпєғшя", "nwuncnefwr", strict=True))


def replace_homoglyphs(text: str) -> str:
    """Return `text` with each mixed-script word in one script, if look-alike letters allow that.

    A single-script word is converted only if `text` has a converted word, and no letter of the word's script that
    lacks a look-alike.
    """
    words = dict.fromkeys(_WORD.findall(text))
    mixed_words = [word for word in words if len(word) >= _MIN_WORD_LENGTH and len(set(map(_get_script, word))) > 1]
    if not mixed_words:
        return text
    # Only a letter without a look-alike is evidence of the script of the text.
    script_counts = Counter(_get_script(letter) for word in words for letter in word if not _is_confusable(letter))
    conversions = {word: _convert_word(word, _rank_scripts(word, script_counts)) for word in mixed_words}
    main_script = max(script_counts, key=script_counts.__getitem__, default="")
    if any(word != converted and _get_script(converted[0]) == main_script for word, converted in conversions.items()):
        for word in words:
            scripts = set(map(_get_script, word))
            if word not in conversions and (len(scripts) > 1 or scripts.isdisjoint(script_counts)):
                conversions[word] = _convert_word(word, [main_script])
    return _WORD.sub(lambda match: conversions.get(match[0], match[0]), text)


def _rank_scripts(word: str, script_counts: Counter[str]) -> list[str]:
    """Return the target scripts that occur in `word`, by descending frequency in the text and then in `word`."""
    letter_counts = Counter(map(_get_script, word))
    scripts = [script for script in _ALPHABETS if letter_counts[script] or script_counts[script]]
    return sorted(scripts, key=lambda script: (-script_counts[script], -letter_counts[script]))


def _convert_word(word: str, scripts: list[str]) -> str:
    """Return `word` in the first of `scripts` that has a look-alike for every letter, or else unchanged."""
    for script in scripts:
        letters = [_convert_letter(letter, script) for letter in word]
        if all(letters):
            return "".join(letters)
    return word


@cache
def _is_confusable(letter: str) -> bool:
    """Return whether `letter` has a look-alike in the basic Latin or Russian alphabet, other than itself."""
    if _get_script(letter) == "LATIN":
        return "а" <= _convert_letter(letter, "CYRILLIC").lower() <= "я"
    return letter not in _ADDITIONAL_HOMOGLYPHS and bool(_convert_letter(letter, "LATIN"))


@cache
def _convert_letter(letter: str, script: str) -> str:
    """Return the look-alike of `letter` in `script`, with the same accents, or an empty string if there is none."""
    if _get_script(letter) == script:
        return letter
    decomposed = unicodedata.normalize("NFD", letter)
    base, accents = decomposed[0], decomposed[1:]
    latin_letters = _load_latin_homoglyphs()
    latin_letter = base if base.isascii() else latin_letters.get(base, "")
    if script == "LATIN":
        candidates = [latin_letter] if latin_letter else []
    else:
        candidates = [key for key in _ALPHABETS.get(script, "") if latin_letters.get(key) == latin_letter]
    return unicodedata.normalize("NFC", candidates[0] + accents) if candidates else ""


@cache
def _get_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _load_latin_homoglyphs() -> dict[str, str]:
    """Return the ASCII letter that each non-Latin letter resembles."""
    from confusable_homoglyphs.confusables import confusables_data  # type: ignore[import-untyped]

    homoglyphs = {
        # The data has one class for "l" and "I".
        entry["c"]: "I" if letter == "l" and entry["c"].isupper() else letter
        for letter in string.ascii_letters
        for entry in confusables_data.get(letter, [])
        if _HOMOGLYPH_LETTER.fullmatch(entry["c"]) and _get_script(entry["c"]) != "LATIN"
    }
    for homoglyph, letter in _ADDITIONAL_HOMOGLYPHS.items():
        homoglyphs.setdefault(homoglyph, letter)
    # A lowercase letter such as Cyrillic "т" resembles a small capital.
    for homoglyph, letter in list(homoglyphs.items()):
        homoglyphs.setdefault(homoglyph.lower(), letter.lower())
    return homoglyphs
