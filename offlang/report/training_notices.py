"""The warnings that `offlang.train` logs. Some quote comments and paths, so none is saved with the model."""

import shlex
from collections.abc import Sequence
from typing import Any

from common.metrics import PRECISION_CONFIDENCE_LEVEL
from offlang.model.labels import format_labels

MAX_LISTED_ITEMS = 10
_MAX_CONFLICT_ROWS = 2
_MAX_QUOTED_CHARACTERS = 100


def format_polarity_notice(positive_label: Any, negative_label: Any, positive_texts: Sequence[str]) -> str:
    """Return the assumption that `positive_label` is the offensive class, with the examples `positive_texts`."""
    examples = " and ".join(repr(text[:_MAX_QUOTED_CHARACTERS]) for text in positive_texts)
    name = str(negative_label)
    argument = shlex.quote(name) if name.isprintable() else "LABEL"
    return (
        f"Assuming that the label {format_labels([positive_label])} means offensive. Its comments include {examples}. "
        f"If it means harmless, train with --positive{'=' if name.startswith('-') else ' '}{argument}"
    )


def format_conflict_notice(conflicts: Sequence[Sequence[tuple[str, Any]]]) -> str:
    """Return the count and locations of `conflicts`, which holds the (location, label) of each comment's duplicates."""
    descriptions = [
        _join_items([f"{location} ({format_labels([label])})" for location, label in rows], ", ", _MAX_CONFLICT_ROWS)
        for rows in conflicts
    ]
    listing = _join_items(descriptions, "\n  ", MAX_LISTED_ITEMS)
    return (
        f"Comments whose duplicates have conflicting labels: {len(conflicts):,}. Fix these rows, or give the right "
        f"labels with --corrections FILE.\n  {listing}"
    )


def format_unlearned_corrections_notice(locations: Sequence[str], correction_count: int) -> str:
    """Return the count and `locations` of the corrections that the trained model contradicts."""
    return (
        f"The model still predicts another label for {len(locations):,} of {correction_count:,} corrections: "
        f"{_join_items(locations, ', ', MAX_LISTED_ITEMS)}. Add similar comments with those labels."
    )


def format_unsupported_precision_notice(description: dict[str, Any]) -> str | None:
    """Return why the model with `description` misses its target precision, or None if it meets it or has none."""
    target_precision, summary = description["target_precision"], description["training"]
    if not target_precision or summary["met"]:
        return None
    return (
        f"A precision of {target_precision:g} cannot be met with {PRECISION_CONFIDENCE_LEVEL:.0%} confidence on this "
        f"data. The threshold instead maximizes the lower confidence bound, which is "
        f"{summary['precision_lower_bound']:.3f} (validation precision {summary['validation_precision']:.3f}). "
        "Add labelled comments, or lower --target-precision."
    )


def _join_items(items: Sequence[str], separator: str, max_count: int) -> str:
    omitted_count = len(items) - max_count
    return separator.join([*items[:max_count], *([f"and {omitted_count:,} more"] if omitted_count > 0 else [])])
