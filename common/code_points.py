"""Vectorized lookup of the properties of Unicode characters."""

import sys
from collections.abc import Callable

import numpy as np


def encode_code_points(text: str) -> np.ndarray:
    """Return the code points of `text`, including unpaired surrogates, as a read-only uint32 array."""
    # The codec "utf-32" has less call overhead than "utf-32-le". The offset skips its byte-order mark.
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, offset=4)


class CodePointTable:
    """A lookup table of a function of one character, which is evaluated once per distinct character, on demand.

    Args:
        compute_value: Returns an integer from 0 to 254, or a boolean, for a character.
    """

    _MISSING = 255

    def __init__(self, compute_value: Callable[[str], int]) -> None:
        self._compute_value = compute_value
        self._values = np.full(sys.maxunicode + 1, self._MISSING, np.uint8)

    def get_values(self, code_points: np.ndarray) -> bytes:
        """Return one byte per element of `code_points`: the value of that character."""
        if self._MISSING in (values := self._values.take(code_points).tobytes()):
            for code_point in np.unique(code_points[self._values[code_points] == self._MISSING]).tolist():
                self._values[code_point] = self._compute_value(chr(code_point))
            values = self._values.take(code_points).tobytes()
        return values
