"""Text normalization that applies to every script."""

import re
import unicodedata

import regex

# Combining marks (accents, vowel signs) and zero-width joiners are part of a word.
WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*"
# The scripts that are written without spaces between words.
UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_HANDLE_OR_LINK = regex.compile(r"(?<![\p{L}\p{N}])@\S+|https?://\S+", regex.IGNORECASE)
# A zero-width joiner before a pictograph is part of an emoji sequence, and is preserved.
_INVISIBLE = regex.compile(
    r"[\xad\u200b\u200c\u200e\u200f\u2060\ufeff\ud800-\udfff]|\u200d(?!\p{Extended_Pictographic})"
)
# A spreadsheet evaluates a cell with this prefix as a formula, unless an apostrophe escapes it.
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def normalize_text(text: str) -> str:
    """Return `text` in a canonical form, so that visually identical texts are equal.

    The result is NFC, without invisible characters, at which tokenizers split, and without the apostrophe that
    escapes a spreadsheet formula.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", text if text.isprintable() else _INVISIBLE.sub("", text))
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text


def remove_handles_and_links(text: str) -> str:
    """Return `text` in NFC, without @handles and URLs, and with whitespace collapsed."""
    text = unicodedata.normalize("NFC", text)
    return " ".join((_HANDLE_OR_LINK.sub(" ", text) if "@" in text or "://" in text else text).split())


def get_deduplication_key(text: str) -> str:
    """Return a key of `text` that is equal for duplicates: texts that differ only in case, spacing, handles or URLs."""
    return remove_handles_and_links(normalize_text(text)).casefold()
