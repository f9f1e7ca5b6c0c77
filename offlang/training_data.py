"""Collection and validation of the examples of `offlang.train`, from files or from lists."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.errors import InputError
from common.estimators.classifier import validate_texts
from offlang.files.labelled import read_labelled_rows
from offlang.files.table import FileOptions
from offlang.model.labels import MAX_CLASSES, canonicalize_labels, format_label, format_labels, normalize_label
from offlang.model.limits import MAX_TRAINING_CHARACTERS

Corrections = str | Path | Mapping[str, Any]


class Row(NamedTuple):
    """One example. Its `location`, such as `comments.csv:12` or `index 10`, is safe to print."""

    text: str
    label: Any
    location: str


def read_training_rows(
    data: Any,
    labels: Iterable[Any] | None,
    corrections: Corrections | None,
    options: FileOptions,
    skip_unlabelled: bool,
) -> tuple[list[Row], list[Row]]:
    """Return the rows of `data` and of `corrections`, with canonical labels. The arguments are those of `train`."""
    if labels is None:
        files = [data] if isinstance(data, str | Path | pd.DataFrame | pd.Series) else data
        rows = _collect_rows(row for file in files for row in _iter_file_rows(file, options, skip_unlabelled))
    else:
        rows = _collect_rows(_iter_list_rows(data, labels, "index", skip_unlabelled))
    canonical_labels = canonicalize_labels([row.label for row in rows])
    classes = list(dict.fromkeys(canonical_labels))
    _validate_classes(classes)
    rows = [Row(row.text, label, row.location) for row, label in zip(rows, canonical_labels, strict=True)]
    if corrections is None:
        return rows, []
    return rows, _collect_rows(_iter_corrections(corrections, classes, options, skip_unlabelled))


def _iter_corrections(
    corrections: Corrections, classes: list[Any], options: FileOptions, skip_unlabelled: bool
) -> Iterator[Row]:
    if isinstance(corrections, str | Path):
        yield from _iter_file_rows(corrections, options, skip_unlabelled, classes)
        return
    if not isinstance(corrections, Mapping):
        raise InputError(
            f"`corrections` must be a path, or a mapping from texts to labels. Received: {type(corrections).__name__}"
        )
    key_to_class = {normalize_label(label): label for label in classes}
    for row in _iter_list_rows(corrections, corrections.values(), "corrections index", skip_unlabelled):
        if normalize_label(row.label) not in key_to_class:
            raise InputError(
                f"The labels of `corrections` must be among {format_labels(classes)}. "
                f"Received {format_labels([row.label])} at {row.location}."
            )
        yield row._replace(label=key_to_class[normalize_label(row.label)])


def _iter_file_rows(file: Any, options: FileOptions, skip_unlabelled: bool, classes: Any = ()) -> Iterator[Row]:
    name = "standard input" if isinstance(file, str) and file == "-" else repr(str(file))[1:-1]
    for row in read_labelled_rows(file, options, skip_unlabelled, classes):
        yield Row(row.text, row.label, f"{name}:{row.line_number}")


def _iter_list_rows(texts: Any, labels: Iterable[Any], location_prefix: str, skip_unlabelled: bool) -> Iterator[Row]:
    if isinstance(labels, str | Path):
        raise InputError(
            f"`labels` must be a list with one label per text. Received: {str(labels)!r}. "
            "To set the model directory, pass out=..."
        )
    texts, labels = validate_texts(texts), list(labels)
    if len(texts) != len(labels):
        raise InputError(
            f"`labels` must have one label per text. Received {len(texts)} texts and {len(labels)} labels."
        )
    for index, (text, label) in enumerate(zip(texts, labels, strict=True)):
        location = f"{location_prefix} {index}"
        if not pd.isna(label) and format_label(label):
            yield Row(text, label.item() if isinstance(label, np.generic) else label, location)
        elif not skip_unlabelled:
            raise InputError(f"The text at {location} has no label. Label it, or pass skip_unlabelled=True.")


def _collect_rows(rows: Iterable[Row]) -> list[Row]:
    """Return `rows` as a list. Raise as soon as their texts exceed `MAX_TRAINING_CHARACTERS`."""
    collected_rows, character_count = [], 0
    for row in rows:
        collected_rows.append(row)
        if (character_count := character_count + len(row.text)) > MAX_TRAINING_CHARACTERS:
            raise InputError(
                f"The training data must have at most {MAX_TRAINING_CHARACTERS:,} characters. The first "
                f"{len(collected_rows):,} comments have {character_count:,}. Train on a sample."
            )
    return collected_rows


def _validate_classes(classes: list[Any]) -> None:
    if len(classes) < 2:
        cause = f"every comment has the label {format_labels(classes)}" if classes else "no comment has a label"
        raise InputError(f"Training requires at least 2 classes, but {cause}. Add examples, or check --label-column.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"A model supports at most {MAX_CLASSES} classes. Received {len(classes):,}: {format_labels(classes)} "
            "Check --label-column."
        )
