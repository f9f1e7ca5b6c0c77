"""Reading the file of `--identity-terms`."""

import codecs
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import regex

from common.errors import InputError

MAX_FILE_BYTES, MAX_TERM_CHARACTERS = 200_000, 100
_COMMENT = regex.compile(r"#+(\s|$)")
# Spreadsheets and pasted lists leave quotes, delimiters, byte order marks and direction marks around a term.
_PADDING_CHARACTERS = ' \t\xa0\u3000",;\ufeff\u200b\u200e\u200f'
_DELIMITER = regex.compile(r"[\t,;،，、；]")
_CONTROL_CHARACTER = regex.compile(r"\p{Cc}")


def resolve_identity_terms(terms: str | Path | Sequence[str] | None) -> list[str]:
    """Return the validated terms for the parameter `identity_terms`: a file, a list of terms, or None."""
    if isinstance(terms, str | Path):
        return read_identity_terms(terms)
    term_list = [] if terms is None else [str(term) for term in terms]
    for index, term in enumerate(term_list):
        _validate_term(term, f"`identity_terms`, index {index}")
    return term_list


def read_identity_terms(file: str | Path) -> list[str]:
    """Return the distinct identity terms of `file`, in order.

    Args:
        file: A UTF-8 text file with one term per line. A byte order mark, any line ending, blank lines and comment
            lines that start with "# " are accepted. Of terms that differ only in case, the first is kept.

    Raises:
        InputError: If `file` is unreadable, is not UTF-8, has no term, or has a line that is not one term.
    """
    terms: dict[str, str] = {}
    for line_number, line in enumerate(_read_lines(file), 1):
        line = line.strip().strip(_PADDING_CHARACTERS)
        if line and not _COMMENT.match(line):
            _validate_term(line, f"--identity-terms {file}, line {line_number}")
            term = " ".join(unicodedata.normalize("NFC", line).split())
            terms.setdefault(term.casefold(), term)
    if not terms:
        raise InputError(f"--identity-terms {file} has no terms. Write one term per line.")
    return list(terms.values())


def _read_lines(file: str | Path) -> list[str]:
    try:
        with Path(file).expanduser().open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"--identity-terms {file} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"--identity-terms {file} must have at most {MAX_FILE_BYTES:,} bytes, with one term per line.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"--identity-terms {file} is UTF-16. Save it as UTF-8 text.")
    lines = []
    for line_number, line in enumerate(content.splitlines(), 1):
        try:
            lines.append(line.decode("utf-8"))
        except UnicodeDecodeError as error:
            raise InputError(
                f"--identity-terms {file}, line {line_number}, is not UTF-8. Save the file as UTF-8 text."
            ) from error
    return lines


def _validate_term(term: str, location: str) -> None:
    if _DELIMITER.search(term):
        rule = "must have one term, with no comma, semicolon or tab"
    elif _CONTROL_CHARACTER.search(term):
        rule = "must be UTF-8 text with no control characters"
    elif len(term) > MAX_TERM_CHARACTERS:
        rule = f"must have at most {MAX_TERM_CHARACTERS} characters"
    elif not any(map(str.isalpha, term)):
        rule = "must contain a letter"
    else:
        return
    raise InputError(f"{location}, {rule}. Received: {term[:40]!r}")
