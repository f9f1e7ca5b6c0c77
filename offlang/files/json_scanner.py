"""Incremental traversal of a JSON document, which decodes one array element at a time.

The standard library's decoder reads each value. Unlike ijson's C backend, it accepts NaN, integers over 64 bits and
unpaired surrogates, so a document yields the same values as JSON Lines.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from common.data.tables import MAX_CELL_CHARACTERS
from common.errors import InputError

_CHUNK_CHARACTERS = 2**16
# The end of the buffer can cut a number, a literal or an escape within this many characters.
_LOOKAHEAD_CHARACTERS = 16
_WHITESPACE_PATTERN = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()


class JsonScanner:
    """A cursor over a stream of JSON values.

    Args:
        name: Name of the source, for messages.
        file: The text stream.
    """

    def __init__(self, name: str, file: IO[str]) -> None:
        self._name, self._file = name, file
        self._buffer, self._offset = "", 0
        self.line_number = 1

    def peek_character(self) -> str:
        """Skip whitespace, and return the next character, which is empty at the end of the stream."""
        while True:
            if match := _WHITESPACE_PATTERN.match(self._buffer, self._offset):
                self._advance_cursor(match.end())
            if self._offset < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def decode_value(self) -> Any:
        """Consume and return the next value, which may have up to `MAX_CELL_CHARACTERS` characters."""
        self.peek_character()
        while True:
            safe_length = len(self._buffer) - _LOOKAHEAD_CHARACTERS
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                may_be_cut = error.pos > safe_length or error.msg.startswith("Unterminated string")
                if may_be_cut and self._extend_buffer():
                    continue
                self._advance_cursor(error.pos)
                raise self._build_syntax_error(error.msg.removesuffix(" at")) from error
            except (ValueError, RecursionError) as error:
                raise self._build_syntax_error("the value is nested too deeply, or a number is too long") from error
            if end <= safe_length or not self._extend_buffer():
                self._advance_cursor(end)
                return value

    def iter_elements(self) -> Iterator[int]:
        """Enter an array or object, and yield the line number of each item, which the caller must consume."""
        closing_bracket = "]" if self._consume_character("[{") == "[" else "}"
        if self.peek_character() == closing_bracket:
            self._consume_character(closing_bracket)
            return
        while True:
            self.peek_character()
            yield self.line_number
            if self._consume_character("," + closing_bracket) == closing_bracket:
                return

    def iter_keys(self) -> Iterator[str]:
        """Enter an object, and yield each key. The caller must consume its value."""
        for _ in self.iter_elements():
            if self.peek_character() != '"':
                raise self._build_syntax_error("Expecting a key in double quotes")
            key = self.decode_value()
            self._consume_character(":")
            yield key

    def _consume_character(self, expected_characters: str) -> str:
        character = self.peek_character()
        if not character or character not in expected_characters:
            raise self._build_syntax_error(f"Expecting {' or '.join(map(repr, expected_characters))}")
        self._offset += 1
        return character

    def _advance_cursor(self, offset: int) -> None:
        self.line_number += self._buffer.count("\n", self._offset, offset)
        self._offset = offset

    def _extend_buffer(self) -> bool:
        """Replace the consumed text with more of the stream. At its end, return `False` and change nothing."""
        pending_length = len(self._buffer) - self._offset
        if pending_length > MAX_CELL_CHARACTERS:
            raise InputError(
                f"{self._name}, line {self.line_number}: a JSON value exceeds the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters."
            )
        # Doubling keeps the total decoding time of a long value linear.
        if chunk := self._file.read(max(_CHUNK_CHARACTERS, min(pending_length, MAX_CELL_CHARACTERS - pending_length))):
            self._buffer, self._offset = self._buffer[self._offset :] + chunk, 0
        return bool(chunk)

    def _build_syntax_error(self, cause: str) -> InputError:
        context = self._buffer[self._offset : self._offset + 30]
        position = repr(context) if context else "the end of the file"
        return InputError(f"{self._name}, line {self.line_number}: invalid JSON at {position} ({cause}).")
