"""Detection of a table's delimiter, quoting, title rows and header.

Parsing is strict. If two parses are valid and differ, the error names the option that selects one.
"""

import csv
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from common.data.tables import RowError, parse_rows
from common.errors import InputError
from offlang.files.columns import get_cell_pattern, get_cell_patterns, get_header_names, normalize_column_name
from offlang.files.hints import format_option
from offlang.files.table import FileOptions, Row, RowReader, Table, format_cell, read_sample

DELIMITERS = ("\t", ",", ";", "|")
# Never selected automatically. An error suggests one if it separates the column names.
_RARE_DELIMITERS = "^~:¦\x01\x1f"
MAX_TITLE_ROWS = 20
_DELIMITER_SAMPLE_LINES = 200

logger = logging.getLogger("offlang")
# Returns a new iterator from the start of the file on each call.
LineReader = Callable[[], Iterator[str]]


class _ParseSummary(NamedTuple):
    """A parse in which all rows from `start_index` on have the same columns. The hashes compare two parses."""

    start_index: int
    row_count: int
    column_count: int
    line_numbers_hash: int
    cells_hash: int


def find_delimiter(name: str, iter_lines: LineReader, options: FileOptions, allow_plain_text: bool) -> str | None:
    """Detect the delimiter that gives the first rows the most consistent column count.

    Args:
        name: Name of the source, for messages.
        iter_lines: Reader of the file's lines.
        options: Parsing options, whose column names help to identify a header.
        allow_plain_text: Whether the file may be plain text with one comment per line.

    Returns:
        One of `DELIMITERS`, or `None` for plain text.
    """
    lines = list(islice(iter_lines(), _DELIMITER_SAMPLE_LINES))
    scores, max_column_counts = {}, {}
    for delimiter in DELIMITERS:
        parses = [_parse_lines_leniently(lines, delimiter, quoting) for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)]
        max_column_counts[delimiter] = max(map(len, parses[0]), default=1)
        scores[delimiter] = max(_score_delimiter(rows, options, allow_plain_text, delimiter) for rows in parses)
    candidates = [delimiter for delimiter in DELIMITERS if scores[delimiter] == max(scores.values()) > (False, 0)]
    if len(candidates) > 1 and "\t" not in candidates:
        choices = " or ".join(f"--delimiter '{delimiter}'" for delimiter in candidates)
        raise InputError(f"{name}: the delimiter is ambiguous. Add {choices}.")
    if not candidates:
        _reject_rare_delimiters(name, lines, options)
    if candidates or allow_plain_text:
        return candidates[0] if candidates else None
    # The table has one column, so prefer a delimiter that splits no row.
    return next((delimiter for delimiter in ",;" if max_column_counts[delimiter] == 1), "\t")


def _reject_rare_delimiters(name: str, lines: list[str], options: FileOptions) -> None:
    """Raise `InputError` if one of `_RARE_DELIMITERS` splits `lines` into a header and rows of the same length."""
    for delimiter in _RARE_DELIMITERS:
        rows = _parse_lines_leniently(lines, delimiter, csv.QUOTE_MINIMAL)
        has_header = len(rows) > 1 and _count_header_names(rows[0], options) and not _is_prose(rows)
        if has_header and 1 < len(rows[0]) == _find_modal_length(rows)[0]:
            raise InputError(
                f"{name}: the columns seem to be separated by {delimiter!r}. "
                f"Add {format_option('--delimiter', delimiter)}, or --format text for one comment per line."
            )


def parse_delimited_table(
    name: str, iter_lines: LineReader, delimiter: str, options: FileOptions, has_labels: bool
) -> Table:
    """Detect the quoting and header of a delimited file, and validate every row.

    Args:
        name: Name of the source, for messages.
        iter_lines: Reader of the file's lines.
        delimiter: The column delimiter.
        options: Parsing options. `quoting` and `header` override detection.
        has_labels: Whether a label column is expected, so that an error does not suggest plain text.

    Returns:
        The table, without its title and header rows.
    """

    def create_reader(quoted: bool) -> RowReader:
        return lambda: parse_rows(iter_lines(), delimiter, quoted)

    summaries, errors = {}, []  # `summaries` is keyed by `quoted`.
    for quoted in [options.quoting == "on"] if options.quoting else (True, False):
        iter_rows = create_reader(quoted)
        try:
            summaries[quoted] = _scan_rows(iter_rows, _find_start_index(read_sample(iter_rows), options))
        except RowError as error:
            errors.append(error)
    if not summaries:
        row_error = max(errors, key=lambda error: error.line) if delimiter == "\t" else errors[0]
        raise _build_parse_error(name, row_error, has_labels)
    if len(set(summaries.values())) > 1 and not _is_unambiguously_quoted(summaries, create_reader, delimiter):
        row_pairs = zip(create_reader(True)(), create_reader(False)(), strict=False)
        line_number = next((quoted_row[0] for quoted_row, literal_row in row_pairs if quoted_row != literal_row), 1)
        raise InputError(
            f"{name}, line {line_number}: the quoting is ambiguous ({summaries[True].row_count:,} rows with quoting, "
            f"{summaries[False].row_count:,} without, including any header). Add --quoting on if a spreadsheet or a "
            "CSV library wrote the file, or --quoting off to keep every quotation mark as text."
        )
    quoted = True in summaries
    try:
        table = _build_table(name, create_reader(quoted), summaries[quoted], options, "line")
    except RowError as error:
        raise _build_parse_error(name, error, has_labels) from error
    if False not in summaries and not options.quoting:
        _check_merged_rows(table, delimiter)
    return table


def parse_sheet_table(name: str, iter_rows: RowReader, options: FileOptions) -> Table:
    """Return the sheet rows of `iter_rows` as a table called `name`, with short rows padded.

    `options.header` overrides header detection.
    """
    summary = _scan_rows(iter_rows, _find_start_index(read_sample(iter_rows), options), strict=False)
    return _build_table(name, iter_rows, summary, options, "row")


def _build_table(
    name: str, iter_rows: RowReader, summary: _ParseSummary, options: FileOptions, location_unit: str
) -> Table:
    sample = read_sample(iter_rows)[summary.start_index :]
    if not sample:
        raise InputError(f"{name} is empty.")
    header_line_number, _ = next(islice(iter_rows(), summary.start_index, None))
    location = f"{name}, {location_unit} {header_line_number}"
    has_header = _detect_header(location, sample, options) if options.header is None else options.header
    if summary.start_index and not has_header:  # Without a header, the presumed title rows may be data.
        summary = _scan_rows(iter_rows, 0, strict=location_unit == "line")
    start_index, column_count = summary.start_index, summary.column_count
    empty_cell = "" if location_unit == "line" else None

    if start_index:
        message = "%s: the header is on %s %d, and the rows above are skipped."
        logger.warning(message, name, location_unit, header_line_number)

    def resize_row(cells: list[Any]) -> list[Any]:
        return cells if len(cells) == column_count else [*cells, *[empty_cell] * column_count][:column_count]

    def iter_data_rows() -> Iterator[Row]:
        rows = islice(iter_rows(), start_index + has_header, None)
        return ((line_number, resize_row(cells)) for line_number, cells in rows)

    header = sample[0] if has_header else [f"column {index + 1}" for index in range(column_count)]
    columns = list(map(format_cell, resize_row(header)))
    return Table(name, columns, summary.row_count - has_header, iter_data_rows, location_unit)


def _scan_rows(iter_rows: RowReader, start_index: int, strict: bool = True) -> _ParseSummary:
    """Read the entire file. With `strict`, row lengths may differ only by trailing empty cells."""
    row_count = column_count = line_numbers_hash = cells_hash = min_columns = max_columns = 0
    for line_number, cells in islice(iter_rows(), start_index, None):
        if not row_count:
            min_columns, max_columns = _get_trimmed_length(cells), len(cells)
        if len(cells) > column_count:
            column_count = max(column_count, _get_trimmed_length(cells))
        if strict and (len(cells) < min_columns or column_count > max_columns):
            noun = "column" if max_columns == 1 else "columns"
            raise RowError(line_number, f"expected {max_columns} {noun}, found {len(cells)}")
        row_count += 1
        line_numbers_hash, cells_hash = hash((line_numbers_hash, line_number)), hash((cells_hash, *cells))
    return _ParseSummary(start_index, row_count, column_count, line_numbers_hash, cells_hash)


def _is_unambiguously_quoted(
    summaries: dict[bool, _ParseSummary], create_reader: Callable[[bool], RowReader], delimiter: str
) -> bool:
    """Whether both parses have the same row boundaries, and the quotation marks must come from a CSV writer."""
    iter_literal_rows = create_reader(False)
    if summaries[True].start_index < summaries[False].start_index:  # Without quoting, a header can look like a title.
        row_pairs = zip_longest(create_reader(True)(), iter_literal_rows())
        if not all(
            quoted_row and literal_row and quoted_row[0] == literal_row[0] for quoted_row, literal_row in row_pairs
        ):
            return False
    elif summaries[True].line_numbers_hash != summaries[False].line_numbers_hash:
        return False
    # Free text in CSV requires quoting. In TSV, only a writer doubles quotation marks or quotes a cell in every row.
    return (
        delimiter != "\t"
        or any(cell.startswith('"') and '""' in cell for _, cells in iter_literal_rows() for cell in cells)
        or all(
            any(cell.startswith('"') for cell in cells)
            for _, cells in islice(iter_literal_rows(), summaries[False].start_index, None)
        )
    )


def _check_merged_rows(table: Table, delimiter: str) -> None:
    """Raise `InputError` if two unescaped quotation marks have merged the rows between them into one cell.

    Each line of such a row has the table's column count, and matches the patterns of its ID and label columns.
    """
    patterns_by_index = {
        index: patterns
        for index, cells in enumerate(zip(*table.sample, strict=True))
        if (patterns := get_cell_patterns(cells))
    }
    if not patterns_by_index or len(table.columns) <= 1:
        return

    def is_valid_row(line: str) -> bool:
        cells = line.split(delimiter)
        return len(cells) == len(table.columns) and all(
            get_cell_pattern(cells[index]) in patterns for index, patterns in patterns_by_index.items()
        )

    for line_number, cells in table.iter_rows():
        if "\n" in (row_text := delimiter.join(cells)) and all(map(is_valid_row, row_text.split("\n"))):
            raise InputError(
                f"{table.format_location(line_number)}: a quoted cell spans lines that also parse as separate rows. "
                "If they are rows, remove or double its quotation marks. If they are one comment, add --quoting on."
            )


def _find_start_index(sample: list[list[str]], options: FileOptions) -> int:
    """Return the index of the first row with recognized column names, or else of the first row below any title."""
    lengths = list(map(_get_trimmed_length, sample))
    if max(lengths, default=0) <= 1:
        return 0
    for index, row in enumerate(sample[:MAX_TITLE_ROWS]):
        name_count = _count_header_names(row, options)
        if name_count > 1 or (name_count and lengths[index] > max([1, *lengths[:index]])):
            return index
    column_count = _find_modal_length(sample)[0]
    is_full_width = [length > 1 and len(row) >= column_count for row, length in zip(sample, lengths, strict=True)]
    start_index = is_full_width.index(True) if True in is_full_width[:MAX_TITLE_ROWS] else 0
    # The leading rows are not a title if single-cell rows also occur below them, or if the first has a column name.
    return 0 if 1 in lengths[start_index:] or _count_header_names(sample[0], options) else start_index


def _detect_header(location: str, sample: list[list[str]], options: FileOptions) -> bool:
    """A header has recognized column names, or cells that do not match the IDs, numbers and labels below them."""
    first_row, *other_rows = sample
    name_count = _count_header_names(first_row, options)
    if name_count > 1:
        return True
    column_patterns = [
        get_cell_patterns([row[index] for row in other_rows if index < len(row)]) for index in range(len(first_row))
    ]
    matches = {
        get_cell_pattern(cell) in patterns
        for cell, patterns in zip(first_row, column_patterns, strict=True)
        if patterns and cell.strip()
    }
    has_plausible_names = bool(name_count) or all(
        len(cell.split()) <= 4 and get_cell_pattern(cell) != "0" for cell in first_row
    )
    if has_plausible_names and True not in matches and (name_count or matches):
        return True
    if not name_count and (matches == {True} or (not has_plausible_names and matches != {False})):
        return False
    preview = ", ".join(repr(cell[:40]) for cell in first_row[:6])
    raise InputError(f"{location}: the first row ({preview}) may be a header or data. Add --header or --no-header.")


def _score_delimiter(
    rows: list[list[str]], options: FileOptions, allow_plain_text: bool, delimiter: str
) -> tuple[bool, float]:
    """Return whether `rows` have a recognized header, and the fraction with the modal column count (at least 2)."""
    start_index = _find_start_index(rows, options)
    column_count, modal_row_count = _find_modal_length(rows[start_index:])
    if column_count < 2 or (delimiter == "|" and len(rows[start_index]) < 2):
        return False, 0
    modal_fraction, rows = modal_row_count / len(rows), rows[start_index:]
    is_prose = delimiter != "\t" and _is_prose(rows)
    min_name_count = 2 if allow_plain_text and is_prose else 1
    if _get_trimmed_length(rows[0]) > 1 and _count_header_names(rows[0], options) >= min_name_count:
        return True, modal_fraction
    if is_prose and (allow_plain_text or start_index):
        return False, 0
    if allow_plain_text:
        has_id_or_label_column = any(
            get_cell_patterns([row[index] for row in rows if len(row) == column_count]) for index in range(column_count)
        )
        if len(rows) < 2 or not (has_id_or_label_column or delimiter == "\t"):
            return False, 0
    return False, modal_fraction if modal_fraction > 0.5 else 0


def _is_prose(rows: list[list[str]]) -> bool:
    """Punctuation in prose is followed by a space, and a delimiter is not."""
    has_leading_space = [cell[0] == " " for row in rows for cell in row[1:] if cell]
    return sum(has_leading_space) > 0.8 * len(has_leading_space)


def _find_modal_length(rows: Sequence[list[str]]) -> tuple[int, int]:
    """Return the most frequent row length, and the number of rows with that length."""
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(1, 0))


def _count_header_names(row: list[str], options: FileOptions) -> int:
    return len(get_header_names(options) & set(map(normalize_column_name, row)))


def _get_trimmed_length(cells: Sequence[Any]) -> int:
    """Return the number of `cells` without the trailing empty ones."""
    return next((length for length in range(len(cells), 0, -1) if format_cell(cells[length - 1]).strip()), 0)


def _parse_lines_leniently(lines: list[str], delimiter: str, quoting: Any) -> list[list[str]]:
    with suppress(csv.Error):
        return list(filter(_get_trimmed_length, csv.reader(lines, delimiter=delimiter, quoting=quoting)))
    return []


def _build_parse_error(name: str, error: RowError, has_labels: bool) -> InputError:
    hint = "" if has_labels else " For one comment per line, add --format text."
    return InputError(f"{name}, {error}. Correct the row, or check --delimiter and --quoting.{hint}")
