"""fastText's text (`.vec`) and binary (`.bin`) file formats."""

import codecs
import mmap
import struct
import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from common import progress
from common.errors import InputError

_BIN_MAGIC = 793712314


def read_vec_file(
    path: Path,
    words: Collection[str],
    max_extra_words: int = 0,
    is_extra_word: Callable[[str], bool] = lambda word: True,
) -> dict[str, np.ndarray]:
    """Stream a `.vec` file, and parse only the selected lines.

    Args:
        path: The file.
        words: The training vocabulary. At least one of these words must be in the file.
        max_extra_words: How many other words to keep, in file order.
        is_extra_word: Returns whether a word outside `words` is eligible.

    Returns:
        The vector of each selected word, in file order.
    """
    training_words, extra_word_count = set(words), 0
    vectors: dict[str, np.ndarray] = {}
    with path.open("rb") as file:
        header = file.readline(100).removeprefix(codecs.BOM_UTF8).split()
        if len(header) != 2 or not all(field.isdigit() and int(field) for field in header):
            raise InputError(f"{path} must be UTF-8 and start with its word count and dimensions, as in '2000 300'.")
        expected_word_count, dimensions = map(int, header)
        word_count, last_line = 0, b""
        for line_number, line in enumerate(file, start=2):
            if line.isspace():
                continue
            word_count, last_line = word_count + 1, line
            # Cleaned text is NFC, while files may contain decomposed words.
            word = unicodedata.normalize("NFC", line[: line.find(b" ")].decode(errors="replace"))
            if word not in vectors and (
                word in training_words or (extra_word_count < max_extra_words and is_extra_word(word))
            ):
                extra_word_count += word not in training_words
                vectors[word] = _parse_vector(line, dimensions, f"{path}, line {line_number}")
            if word_count % 50_000 == 0:
                progress.report_fraction(min(word_count / expected_word_count, 1))
    if word_count != expected_word_count:
        raise InputError(
            f"{path} declares {expected_word_count:,} words but contains {word_count:,}. Download it again."
        )
    _parse_vector(last_line, dimensions, f"{path}, last line")
    if training_words.isdisjoint(vectors):
        raise InputError(f"{path} has a vector for none of the training words. Is it for this language?")
    return vectors


def write_vec_file(path: Path, vectors: dict[str, np.ndarray]) -> None:
    """Write `vectors`, a mapping from word to vector, to `path` in the `.vec` format."""
    dimensions = len(next(iter(vectors.values())))
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{len(vectors)} {dimensions}\n")
        file.writelines(f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items())


def check_bin_file(path: Path) -> None:
    """Raise `InputError` if the `.bin` file `path` is truncated. fastText would hang, or zero-fill the rest."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            is_complete = struct.unpack_from("<i", content)[0] == _BIN_MAGIC and _compute_bin_size(content) == len(
                content
            )
    except (ValueError, OverflowError, struct.error):
        is_complete = False
    if not is_complete:
        raise InputError(f"{path} is not a complete, unquantized fastText model. Download or save it again.")


def _compute_bin_size(content: mmap.mmap) -> int:
    """Return the expected size in bytes. `FastText::saveModel` writes settings, the dictionary and two matrices."""
    entry_count, _, _, _, pruned_count = struct.unpack_from("<iiiqq", content, 64)
    offset = 92
    for _ in range(entry_count):
        end = content.find(b"\0", offset)
        if end < 0:
            raise ValueError("the dictionary is truncated")
        offset = end + 10  # the NUL terminator, an int64 count and an int8 entry type
    offset += 8 * max(pruned_count, 0)
    for _ in range(2):
        _, row_count, column_count = struct.unpack_from("<?qq", content, offset)
        offset += 17 + 4 * row_count * column_count
    return offset


def _parse_vector(line: bytes, dimensions: int, location: str) -> np.ndarray:
    parse_error = InputError(f"{location}: expected a word and {dimensions} finite numbers, separated by spaces.")
    try:
        vector = np.array(line[line.find(b" ") :].split(), dtype=np.float32)
    except ValueError as error:
        raise parse_error from error
    if len(vector) != dimensions or not np.isfinite(vector).all():
        raise parse_error
    return vector
