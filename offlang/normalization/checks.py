"""Fast checks that skip the normalization steps on plain text.

A step runs only if its check is true. The arguments of a check are a text without its well-formed handles and URLs,
and the character classes of that text. The patterns use `re`, which is faster than `regex` on them.
"""

import re
from itertools import chain

from offlang.normalization.spacing import has_spelled_word

_HANDLE = re.compile(r"@(?<!\S@)[A-Za-z0-9_]{1,32}+(?=[:,.!?]*+(?:\s|$))")
_URL = re.compile(r"https?://(?:[./]?[A-Za-z0-9_\-]++){1,20}+(?=\s|$)")
_ELEMENT = r"[acgxST0mv][mvDI]*+(?:(?<=v)x[mv]*+)*+"
_TO_LETTER_OR_SPACE = bytes.maketrans(b"cgx0ST!IR", b"aaaaaa   ")
_SINGLE_LETTERS = re.compile(rb" a  *+a  *+a ")
_SPACED_RUN = re.compile(rf"[ !IR]{_ELEMENT}(?:[ !IR]{{1,5}}+{_ELEMENT}(?![acgxST0])){{2,}}+")
# Words such as "है कि वो", with a long vowel sign or an anusvara, form a run in many plain Hindi sentences.
_DEVANAGARI_MONOSYLLABLES = re.compile(
    r"(?:(?:कि|[नवआ]|(?:.\u094d)?\w[\u093e\u0940\u0942-\u094c\u0901\u0902]++)(?: |$))++"
)
_SUBSTITUTE = re.compile(
    r"""
    [0!] (?:
        (?<=a.)[0!]*+a | (?<=[a0]!)[a0]  # Inside a word.
        | (?<=0)(?:aaa|aa0|a00) | (?<=00)aa | (?<![^ ]!)aaa  # At its start.
        | (?<=a00) | (?<=aaa0)  # At its end.
    )
    """,
    re.VERBOSE,
)
_REPETITION = re.compile(r"(.)\1\1")
_REPETITION_OR_THREE_PAIRS = re.compile(r"(.)\1(?:\1|(.)\2(.)\3)")


def remove_well_formed_identifiers(text: str) -> str:
    """Return `text` without the ASCII handles and URLs that whitespace delimits, which no step changes."""
    if "@" in text:
        text = _HANDLE.sub("", text)
    return _URL.sub("/", text) if "://" in text else text


def has_unusual_marks(text: str, classes: str) -> bool:
    if "D" in classes:
        return True
    if "m" not in classes and "v" not in classes:
        return False
    classes = classes.replace("v", "m")
    if "mmm" in classes and ("mmmm" in classes or _REPETITION.search(text)):
        return True
    return "am" in classes or "cm" in classes or "gm" in classes


def has_spaced_letters(text: str, classes: str) -> bool:
    classes = f" {classes} "
    # Without marks, and with one class for all letters, the pattern has a literal prefix, which `re` finds fast.
    letters = classes.replace("vx", "").replace(" m", " x").encode().translate(_TO_LETTER_OR_SPACE, b"mvD")
    if not _SINGLE_LETTERS.search(letters):
        return False
    runs = (text[match.start() : match.end() - 1] for match in _SPACED_RUN.finditer(classes))
    return any(has_spelled_word(run) for run in runs if not _DEVANAGARI_MONOSYLLABLES.fullmatch(run))


def has_mixed_scripts(text: str, classes: str) -> bool:
    return ("c" in classes or "g" in classes) and any(pair in classes for pair in ("ac", "ca", "ag", "ga", "cg", "gc"))


def has_substitutes(text: str, classes: str) -> bool:
    return ("0" in classes or "!" in classes) and bool(_SUBSTITUTE.search(classes))


def has_repetition(text: str, classes: str) -> bool:
    return "T" in classes or _has_repeated_letters(text.lower())


def _has_repeated_letters(text: str) -> bool:
    matches = _REPETITION_OR_THREE_PAIRS.findall(text)
    return bool(matches) and any(map(str.isalpha, chain.from_iterable(matches)))
