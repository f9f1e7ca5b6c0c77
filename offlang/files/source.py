"""An input as a seekable, uncompressed file, and the decoding of its text."""

import codecs
import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from common.data.tables import MAX_CELL_CHARACTERS
from common.errors import InputError
from offlang.files.table import FORMATS_HINT, infer_format

# Compressed data is refused if it exceeds both limits. Text typically compresses by a ratio of 3 to 20.
MAX_COMPRESSION_RATIO, MAX_UNCHECKED_BYTES = 100, 100_000_000
_CHUNK_SIZE = 2**16
_GZIP_SIGNATURE = b"\x1f\x8b"
# Strict decoding does not produce an unpaired surrogate, so one can mark the position of an invalid byte.
_INVALID_BYTE_MARKER, _MARKING_ERROR_HANDLER = "\udfff", "offlang-mark"
codecs.register_error(_MARKING_ERROR_HANDLER, lambda error: (_INVALID_BYTE_MARKER, error.end))


@dataclass(frozen=True)
class Source:
    """An input that can be read repeatedly.

    Args:
        name: Name of the input, for messages.
        path: A regular file with its uncompressed content.
        extension: Lower-case extension of the input's name, before any `.gz`.
        encoding: Text encoding.
    """

    name: str
    path: Path
    extension: str
    encoding: str

    @property
    def extension_format(self) -> str | None:
        return infer_format(self.extension)

    def read_head(self) -> bytes:
        """Return the first bytes of the content, for format detection."""
        return _read_head(self.path)

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open the content as text. A decoding error in the context becomes an `InputError` that names the line."""
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                yield file
        except UnicodeError as error:
            raise self._build_decoding_error(self._find_undecodable_line()) from error

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines with their line endings, and without a byte-order mark."""
        with self.open_text() as file:
            for line_number, line in enumerate(iter(partial(file.readline, MAX_CELL_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_CELL_CHARACTERS:
                    raise InputError(
                        f"{self.name}, line {line_number}: the line exceeds the limit of "
                        f"{MAX_CELL_CHARACTERS:,} characters."
                    )
                if line_number == 1:
                    if line.count("\0") > 1:  # Binary data, and UTF-16 without a byte-order mark, can be valid UTF-8.
                        raise self._build_decoding_error(1)
                    line = line.removeprefix("\ufeff")
                yield line

    def _find_undecodable_line(self) -> int:
        line_number = 1
        try:
            with self.path.open(encoding=self.encoding, errors=_MARKING_ERROR_HANDLER) as file:
                for chunk in iter(partial(file.read, _CHUNK_SIZE), ""):
                    valid_text, marker, _ = chunk.partition(_INVALID_BYTE_MARKER)
                    line_number += valid_text.count("\n")
                    if marker:
                        break
        except UnicodeError:  # The UTF-16 decoder reports a missing byte-order mark without the error handler.
            return 1
        return line_number

    def _build_decoding_error(self, line_number: int) -> InputError:
        head = self.read_head()
        if line_number > 1 or not (head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head):
            example = "cp1252" if codecs.lookup(self.encoding).name.startswith("utf-8") else "utf-8"
            hint = f"Correct the line or, if the whole file has another encoding, name it, as in --encoding {example}."
        elif head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            hint = "It has the byte-order mark of UTF-32: add --encoding utf-32."
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            hint = "It has the byte-order mark of UTF-16: add --encoding utf-16."
        else:
            example = "utf-16-be" if head.startswith(b"\0") else "utf-16-le"
            hint = f"If it is text, name its encoding, as in --encoding {example}. {FORMATS_HINT}"
        return InputError(f"{self.name}, line {line_number}: cannot be decoded as {self.encoding.upper()}. {hint}")


@contextmanager
def open_source(file: str | Path, encoding: str) -> Iterator[Source]:
    """Open the path `file`, or standard input for `"-"`. A pipe or a gzip file is copied to a temporary file."""
    name, path = ("standard input", None) if file == "-" else (str(file), Path(file).expanduser())
    extension = Path(name.lower().removesuffix(".gz")).suffix
    with ExitStack() as stack:

        def create_temporary_path() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="offlang-")), "input")

        try:
            if path is None or not path.is_file():
                # A pipe can be read only once, and validation needs a full pass before inference starts.
                stream = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
                with (path := create_temporary_path()).open("wb") as temporary_file:
                    shutil.copyfileobj(stream, temporary_file)
            if _read_head(path).startswith(_GZIP_SIGNATURE):
                _decompress_gzip(name, path, path := create_temporary_path())
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error
        yield Source(name, path, extension, encoding)


def check_compression_ratio(name: str, compressed_bytes: int, uncompressed_bytes: int, hint: str) -> None:
    """Raise `InputError`, with `hint`, if the sizes of the input `name` are those of a decompression bomb."""
    if uncompressed_bytes > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes):
        raise InputError(
            f"{name} decompresses to over {MAX_UNCHECKED_BYTES:,} bytes and over {MAX_COMPRESSION_RATIO} times its "
            f"size, which is the limit. {hint}"
        )


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_CHUNK_SIZE)


def _decompress_gzip(name: str, input_path: Path, output_path: Path) -> None:
    compressed_bytes = input_path.stat().st_size
    try:
        with gzip.open(input_path) as input_file, output_path.open("wb") as output_file:
            for chunk in iter(partial(input_file.read, _CHUNK_SIZE), b""):
                output_file.write(chunk)
                check_compression_ratio(name, compressed_bytes, output_file.tell(), "Decompress it first.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a corrupt or truncated gzip file ({error}).") from error
