"""Parsing of a label cell: a scalar, a list of labels, or a score."""

import ast
import math
import re
import warnings
from contextlib import suppress
from typing import Any

from offlang.files.table import format_cell

_SCORE_PATTERN = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
# A list or a Label Studio answer that was serialized into a CSV or xlsx cell.
_SERIALIZED_PATTERN = re.compile(r"""\[\s*(["'\d-].{0,1000})?\]|\{"choices":.{0,1000}\}""")


def parse_labels(cell: Any) -> list[str] | None:
    """Return the non-blank labels in `cell`, or `None` if it holds a structure other than a list of scalars."""
    if isinstance(cell, str) and _SERIALIZED_PATTERN.fullmatch(cell):
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            cell = ast.literal_eval(cell)
    if isinstance(cell, dict):
        cell = cell.get("choices", cell)
    elements = cell if isinstance(cell, list) else [cell]
    if any(isinstance(element, list | dict) for element in elements):
        return None
    return [label for label in map(format_cell, elements) if label.strip()]


def parse_score(label: str) -> float | None:
    """Return `label` as a finite number, with a decimal point or comma, or `None` if it is not one."""
    if not _SCORE_PATTERN.fullmatch(text := label.strip()):
        return None
    return score if math.isfinite(score := float(text.replace(",", "."))) else None


def is_fractional(label: str) -> bool:
    """Return whether `label` is a number that is not an integer."""
    return (score := parse_score(label)) is not None and not score.is_integer()
