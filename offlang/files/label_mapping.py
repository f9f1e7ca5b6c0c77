"""Mapping of a file's label cells to classes, with `--drop-label`, `--label-threshold` and `--rename`."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from common.errors import InputError
from offlang.files.fields import Field
from offlang.files.hints import format_option
from offlang.files.label_cells import is_fractional, parse_labels, parse_score
from offlang.files.table import FileOptions, Table, format_cell
from offlang.model.labels import MAX_CLASSES, find_positive_labels, format_label, format_labels, normalize_label

# A fractional label with fewer rows is a score, as no method can train on it as a class.
_MIN_CLASS_ROWS = 5
_MAX_SUGGESTED_LABEL_CHARACTERS = 200

logger = logging.getLogger("offlang")


class LabelMapper:
    """Maps the rows of one table to labels, and counts those that it skips.

    Args:
        table: The table.
        field: Its label field.
        options: Parsing options.
        skip_unlabelled: Skip a row with a missing or unknown label, instead of raising `InputError`.
        classes: A model's labels, or none for training.
    """

    def __init__(
        self, table: Table, field: Field, options: FileOptions, skip_unlabelled: bool, classes: Sequence[Any]
    ) -> None:
        self._table, self._field, self._skip_unlabelled = table, field, skip_unlabelled
        self._threshold = options.label_threshold
        self._key_to_class = {normalize_label(label): label for label in classes}
        self._replacements = {normalize_label(old): str(new) for old, new in dict(options.rename or {}).items()}
        self._dropped_counts = dict.fromkeys(map(normalize_label, options.drop_label or ()), 0)
        self._skipped_counts: Counter[str] = Counter()
        self._label_counts: Counter[str] = Counter()
        self._first_line_numbers: dict[str, int] = {}
        self._binary_labels = self._find_binary_labels(classes)

    def map_row(self, line_number: int, cells: Sequence[Any]) -> Any:
        """Return the label of the row `cells`, or `None` if the row is dropped or skipped."""
        cell = self._field.get_value(cells)
        if (cell_labels := parse_labels(cell)) is None:
            raise InputError(
                f"{self._table.format_location(line_number)}: column {self._field.name!r} must contain a label or a "
                f"list of labels, found {format_cell(cell)[:60]}. Check --label-column, which accepts the dotted name "
                "of a nested field."
            )
        cell_labels = cell_labels or [""]
        for key in map(normalize_label, cell_labels if self._dropped_counts else ()):
            if key in self._dropped_counts:
                self._dropped_counts[key] += 1
                return None
        labels = [self._convert_label(line_number, label) for label in cell_labels]
        if len(labels) > 1 and len(set(map(normalize_label, labels))) > 1:
            raise self._build_multiple_labels_error(line_number, cell_labels)
        label, key = labels[0], normalize_label(labels[0])
        if key and (key in self._key_to_class or not self._key_to_class):
            self._label_counts[key] += 1
            self._first_line_numbers.setdefault(key, line_number)
            return self._key_to_class.get(key, label)
        if is_fractional(label):  # Skipping these rows would silently keep only the unanimous votes.
            raise InputError(self._describe_scores(line_number, label))
        if not self._skip_unlabelled:
            raise self._build_unusable_label_error(line_number, label)
        self._skipped_counts[format_label(label)] += 1
        return None

    def finish_file(self) -> None:
        """Log the counts of the dropped and skipped rows, and raise `InputError` if training labels are scores."""
        for key, row_count in self._dropped_counts.items():
            logger.warning("Rows dropped for the label %r: %s.", key[:40], f"{row_count:,}")
        for label, row_count in self._skipped_counts.most_common(10):
            reason = f"unknown label {label[:40]!r}" if label else "a missing label"
            logger.warning("Rows skipped for %s: %s.", reason, f"{row_count:,}")
        if self._threshold is not None:
            counts = (f"{self._label_counts[normalize_label(label)]:,}" for label in self._binary_labels)
            message = "Scores below %g are the label %r (%s rows), and the others %r (%s rows)."
            low_label, high_label = self._binary_labels
            logger.info(message, self._threshold, low_label, next(counts), high_label, next(counts))
        elif not self._key_to_class:
            self._check_training_labels()

    def _find_binary_labels(self, classes: Sequence[Any]) -> list[str]:
        """Return the labels of the scores below the threshold and of the others."""
        labels = ["0", "1"]
        if "1" not in self._key_to_class and (positive_labels := find_positive_labels(classes, None)):
            labels = [str(label) for label in sorted(classes, key=positive_labels.__contains__)]
        return [self._replacements.get(key, label) for key, label in zip("01", labels, strict=True)]

    def _convert_label(self, line_number: int, label: str) -> str:
        if self._threshold is not None and (score := parse_score(label)) is not None:
            return self._binary_labels[score >= self._threshold]
        if self._replacements and (key := normalize_label(label)) in self._replacements:
            return self._replacements[key]
        if self._threshold is not None and label:
            raise InputError(
                f"{self._table.format_location(line_number)}: --label-threshold requires numbers in column "
                f"{self._field.name!r}. Received: {label[:40]!r}. Check --label-column, or drop such rows with "
                f"{_format_drop_option(label)}."
            )
        return label

    def _check_training_labels(self) -> None:
        counts = self._label_counts
        scores = [score for score in map(parse_score, counts) if score is not None]
        if not scores or len(scores) < len(counts):
            return
        if set(counts) == {"-1", "0", "1"}:
            logger.warning("The label '-1' is a class. If it marks unlabelled rows, add %s.", _format_drop_option("-1"))
        if fractional_labels := list(filter(is_fractional, counts)):
            message = self._describe_scores(self._first_line_numbers[fractional_labels[0]], fractional_labels[0])
            are_proportions = len(fractional_labels) > 1 and min(scores) >= 0 and max(scores) <= 1
            has_rare_label = min(map(counts.__getitem__, fractional_labels)) < _MIN_CLASS_ROWS
            if are_proportions or has_rare_label or len(counts) > MAX_CLASSES:
                raise InputError(message)
            logger.warning("%s", message)

    def _describe_scores(self, line_number: int, label: str) -> str:
        scores = [score for score in map(parse_score, [label, *self._sample_labels()]) if score is not None]
        threshold = 0.5 if min(scores) >= 0 and max(scores) <= 1 else (min(scores) + max(scores)) / 2
        return (
            f"{self._table.format_location(line_number)}: column {self._field.name!r} holds scores, such as "
            f"{label[:40]}, instead of classes. To label the scores from a threshold upwards as offensive, add "
            f"{format_option('--label-threshold', f'{threshold:.3g}')} or another value."
        )

    def _sample_labels(self) -> list[str]:
        cells = map(self._field.get_value, self._table.sample_cells)
        return [label for cell in cells for label in parse_labels(cell) or ()]

    def _build_multiple_labels_error(self, line_number: int, labels: list[str]) -> InputError:
        return InputError(
            f"{self._table.format_location(line_number)}: a row must have one label. Received: "
            f"{format_labels(labels)}. Merge labels with --rename, or take the first of each row with "
            f"{format_option('--label-column', f'{self._field.name}.0')}."
        )

    def _build_unusable_label_error(self, line_number: int, label: str) -> InputError:
        location, classes = self._table.format_location(line_number), list(self._key_to_class.values())
        if label and self._threshold is not None and len(classes) > 1:
            renames = " ".join(format_option("--rename", f"{key}={classes[int(key)]}") for key in "01")
            return InputError(
                f"{location}: --label-threshold gives the labels 0 and 1, and the model has {format_labels(classes)}. "
                f"Map 0 to a harmless label and 1 to an offensive one, in the form {renames}."
            )
        reason = f"unknown label {label[:40]!r}, expected one of {format_labels(classes)}"
        hint = "Skip such rows with --skip-unlabelled"
        examples = classes or (self._binary_labels if self._threshold is not None else self._sample_labels())
        if examples and len(label) <= _MAX_SUGGESTED_LABEL_CHARACTERS:
            rename_option = format_option("--rename", f"{format_label(label)}={examples[0]}")
            hint += f", drop them with {_format_drop_option(label)}" if label else ""
            hint += f", or relabel them, as in {rename_option}"
        return InputError(f"{location}: {reason if label else 'the label is missing'}. {hint}.")


def _format_drop_option(label: str) -> str:
    is_short = len(label) <= _MAX_SUGGESTED_LABEL_CHARACTERS
    return format_option("--drop-label", format_label(label)) if is_short else "--drop-label"
