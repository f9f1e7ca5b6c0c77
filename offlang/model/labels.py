"""Label normalization, and selection of the positive (offensive) labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from common.errors import InputError

MAX_CLASSES = 50
DEFAULT_POSITIVE_LABELS = (
    "OFF",
    "HOF",
    "offensive",
    "offense",
    "offence",
    "hateful",
    "abusive",
    "toxic",
    "1",
    "true",
    "yes",
)
# These apply if no label has one of the names above.
_FALLBACK_POSITIVE_LABELS = (
    "hate", "abuse", "insult", "harassment", "remove", "removed", "delete", "deleted", "reject", "rejected", "flagged",
)  # fmt: skip
# These names do not say that a comment is offensive: in some data sets, they mean something else.
_AMBIGUOUS_POSITIVE_LABELS = ("1", "true", "yes", *_FALLBACK_POSITIVE_LABELS)
_INTEGRAL_FLOAT_PATTERN = re.compile(r"(-?[0-9]+)\.0+")


def format_label(label: Any) -> str:
    """Return `label` as NFC text with collapsed whitespace.

    `1.0` becomes `1`, as an integer column with missing values is often saved as floats.
    """
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    return integer_match[1] if (integer_match := _INTEGRAL_FLOAT_PATTERN.fullmatch(text)) else text


def normalize_label(label: Any) -> str:
    """Return the case-insensitive comparison key of `label`."""
    return format_label(label).casefold()


def canonicalize_labels(labels: Sequence[Any]) -> list[Any]:
    """Return `labels` with each replaced by its most frequent spelling. Without strings, they are unchanged."""
    label_counts = Counter(labels)
    if not any(isinstance(label, str) for label in label_counts):
        return list(labels)
    spelling_counts: Counter[str] = Counter()
    for label, count in label_counts.items():
        spelling_counts[format_label(label)] += count
    spellings = sorted(spelling_counts, key=lambda spelling: (spelling_counts[spelling], spelling.isupper()))
    key_to_spelling = {normalize_label(spelling): spelling for spelling in spellings}  # The last spelling wins.
    label_to_spelling = {label: key_to_spelling[normalize_label(label)] for label in label_counts}
    return [label_to_spelling[label] for label in labels]


def find_positive_labels(classes: Sequence[Any], requested_labels: Any) -> list[Any]:
    """Return the positive labels among `classes`.

    Args:
        classes: The labels of the training data.
        requested_labels: The value of `--positive`: a label, an iterable of labels, or None.

    Returns:
        The classes that match `requested_labels`. If none are requested, the result is empty unless there are two
        classes and exactly one has a conventional name, such as those in `DEFAULT_POSITIVE_LABELS`.
    """
    key_to_label = {normalize_label(label): label for label in classes}
    if not (names := _list_requested_labels(requested_labels)):
        matches = [key_to_label[key] for key in map(normalize_label, DEFAULT_POSITIVE_LABELS) if key in key_to_label]
        matches = matches or [key_to_label[key] for key in _FALLBACK_POSITIVE_LABELS if key in key_to_label]
        return matches if len(classes) == 2 and len(matches) == 1 else []
    for name in names:
        if normalize_label(name) not in key_to_label:
            raise InputError(f"--positive {name}: there is no such label. The labels are {format_labels(classes)}.")
    positive = [label for label in classes if normalize_label(label) in map(normalize_label, names)]
    if len(positive) == len(classes):
        raise InputError(
            f"--positive must exclude the labels that are not offensive. Received all labels: {format_labels(classes)}."
        )
    return positive


def find_assumed_positive_label(classes: Sequence[Any], requested_labels: Any) -> Any:
    """Return the label that `find_positive_labels` infers from an ambiguous name such as 1, or else None."""
    inferred_labels = [] if _list_requested_labels(requested_labels) else find_positive_labels(classes, None)
    return next((label for label in inferred_labels if normalize_label(label) in _AMBIGUOUS_POSITIVE_LABELS), None)


def require_positive(positive: Sequence[Any], classes: Sequence[Any], feature: str) -> None:
    """If `positive` is empty, raise an `InputError` that names the `feature` that requires it, and lists `classes`."""
    if not positive:
        raise InputError(
            f"{feature} requires the positive (offensive) labels. Train with --positive and one or more of "
            f"{format_labels(classes)}."
        )


def format_labels(labels: Sequence[Any]) -> str:
    """Return `labels` as a quoted list for a message, truncated to 12 labels of 40 characters."""
    text = ", ".join(repr(str(label)[:40]) for label in labels[:12])
    return f"{text}, ..." if len(labels) > 12 else text


def _list_requested_labels(requested_labels: Any) -> list[Any]:
    if isinstance(requested_labels, Iterable) and not isinstance(requested_labels, str):
        return list(requested_labels)
    return [] if requested_labels is None else [requested_labels]
