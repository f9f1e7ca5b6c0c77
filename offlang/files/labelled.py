"""Reading texts and labels from a table."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from common.errors import InputError
from offlang.files.columns import find_label_column, find_text_column, find_text_field_names
from offlang.files.fields import Field
from offlang.files.label_mapping import LabelMapper
from offlang.files.reading import open_table
from offlang.files.summary_rows import exclude_summary_rows
from offlang.files.table import SAMPLE_ROW_COUNT, FileOptions, Table, format_cell
from offlang.model.labels import normalize_label
from offlang.model.limits import MAX_COMMENT_CHARACTERS, build_length_error

_MAX_REPORTED_FIELDS = 10

logger = logging.getLogger("offlang")


class LabelledRow(NamedTuple):
    """One labelled example. In a file without a line per row, `line_number` is the row number."""

    text: str
    label: Any
    line_number: int


class _MissingTextReport:
    """Counts the rows of `table` that lack `field`, and collects the other text fields of the first such rows."""

    def __init__(self, table: Table, field: Field) -> None:
        self._table, self._field = table, field
        self._row_count = self._first_line_number = 0
        self._other_names: list[str] = []

    def add_row(self, line_number: int, cells: list[Any]) -> None:
        self._row_count += 1
        self._first_line_number = self._first_line_number or line_number
        if self._row_count <= SAMPLE_ROW_COUNT:
            names = find_text_field_names(dict(zip(self._table.columns, cells, strict=True)))
            self._other_names = list(dict.fromkeys(self._other_names + names))[:_MAX_REPORTED_FIELDS]

    def log_warning(self) -> None:
        if not self._row_count:
            return
        names = ", ".join(repr(name[:80]) for name in self._other_names)
        logger.warning(
            "%s: the text field %r is missing or null, and is read as empty text. Such rows: %s of %s.%s",
            self._table.format_location(self._first_line_number),
            self._field.name[:80],
            f"{self._row_count:,}",
            f"{self._table.row_count:,}",
            f" They have text in {names}, which --text-column can select." if names else "",
        )


def iter_comments(table: Table, field: Field, report_missing: bool = True) -> Iterator[tuple[int, list[Any], str]]:
    """Yield `(line_number, cells, text)` for each row of `table`, with the validated text of `field`.

    A missing or null text is empty. With `report_missing`, a warning counts such rows after the last row.
    """
    _, column_index, keys = field
    report = _MissingTextReport(table, field)
    for line_number, cells in table.iter_rows():
        text = field.get_value(cells) if keys else cells[column_index]
        if not isinstance(text, str):
            text = _convert_to_text(table, line_number, field, field.get_text(cells))
            if report_missing and not text:
                report.add_row(line_number, cells)
        if len(text) > MAX_COMMENT_CHARACTERS:
            raise build_length_error(table.format_location(line_number), text)
        yield line_number, cells, text
    report.log_warning()


def _convert_to_text(table: Table, line_number: int, field: Field, cell: Any) -> str:
    if isinstance(cell, list | dict):
        raise InputError(
            f"{table.format_location(line_number)}: column {field.name!r} must contain text, "
            f"found {type(cell).__name__}. Check --text-column, which accepts the dotted name of a nested field."
        )
    try:
        return cell.decode(table.encoding) if isinstance(cell, bytes) else format_cell(cell)
    except UnicodeError as error:
        raise InputError(
            f"{table.format_location(line_number)}: column {field.name!r} cannot be decoded as "
            f"{table.encoding.upper()}. Check --text-column and --encoding."
        ) from error


def read_labelled_rows(
    source: str | Path, options: FileOptions, skip_unlabelled: bool = False, classes: Sequence[Any] = ()
) -> Iterator[LabelledRow]:
    """Read the labelled examples of a file.

    Args:
        source: File path, or `"-"` for standard input.
        options: Parsing options.
        skip_unlabelled: Skip unlabelled rows and log their count, instead of raising `InputError`.
        classes: A model's labels. If given, each label is mapped to one of them, and any other counts as missing.

    Yields:
        The examples, in file order.
    """
    with open_table(source, options, has_labels=True) as table:
        if not table.row_count:
            raise InputError(f"{table.name} has a header and no rows.")
        text_field = find_text_column(table, options)
        expected_labels = [*classes, *dict(options.rename or {}), *(options.drop_label or ())] if len(classes) else []
        label_field = find_label_column(table, options, text_field, set(map(normalize_label, expected_labels)))
        logger.info("%s, with comments in %r and labels in %r.", table, text_field.name[:80], label_field.name[:80])
        mapper = LabelMapper(table, label_field, options, skip_unlabelled, classes)
        comments = iter_comments(table, text_field)
        if options.label_threshold is not None:
            comments = exclude_summary_rows(table, comments, label_field)
        for line_number, cells, text in comments:
            is_blank = not text.strip() and not any(format_cell(cell).strip() for cell in cells)
            if not is_blank and (label := mapper.map_row(line_number, cells)) is not None:
                yield LabelledRow(text, label, line_number)
        mapper.finish_file()
