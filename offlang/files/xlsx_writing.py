"""Writing an xlsx workbook, within the limits of the format."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from common.errors import InputError
from offlang.files.table import ScoredTable, format_cell

MAX_XLSX_ROWS, MAX_XLSX_COLUMNS = 1_048_576, 16_384
MAX_XLSX_CELL_CHARACTERS = 32_767
_MAX_SIGNIFICANT_DIGITS, _MIN_YEAR = 15, 1900
_INVALID_XML_PATTERN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# XML normalizes a carriage return to a line feed, so xlsx encodes it as _x000D_. A literal _xHHHH_ is escaped too.
_ESCAPE_PATTERN = re.compile("\r|_(?=x[0-9A-Fa-f]{4}_)")


def write_xlsx(file: IO[bytes], scored_table: ScoredTable) -> None:
    """Write `scored_table` to `file` as one sheet. Strings are text cells, never formulas."""
    _check_limits(scored_table)
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("scored")

    def create_cell(value: Any) -> Any:
        if _has_native_type(value):
            has_time_zone = isinstance(value, datetime) and value.tzinfo
            return value.astimezone(UTC).replace(tzinfo=None) if has_time_zone else value
        cell = WriteOnlyCell(sheet, _escape_value(value))
        cell.data_type = "s"
        return cell if cell.value else None

    try:
        for row in chain([scored_table.columns], scored_table.rows):
            sheet.append(list(map(create_cell, row)))
    finally:
        workbook.save(file)  # Only `save` closes and deletes openpyxl's temporary file.


def _has_native_type(value: Any) -> bool:
    """Whether a spreadsheet can hold `value` as a number or a date. It would round a long ID, for example."""
    if isinstance(value, int):
        return abs(value) < 10**_MAX_SIGNIFICANT_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal):
        return Decimal(f"{value:.{_MAX_SIGNIFICANT_DIGITS}g}") == value and abs(value) < 10**_MAX_SIGNIFICANT_DIGITS
    if isinstance(value, date):
        return value.year >= _MIN_YEAR
    return isinstance(value, time | timedelta)


def _escape_value(value: Any) -> str:
    return _ESCAPE_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", format_cell(value))


def _check_limits(scored_table: ScoredTable) -> None:
    table, hint = scored_table.table, "Write CSV, JSON Lines or Parquet instead."
    if table.row_count >= MAX_XLSX_ROWS:
        raise InputError(
            f"An xlsx sheet is limited to {MAX_XLSX_ROWS - 1:,} rows, and {table.name} has {table.row_count:,}. {hint}"
        )
    if len(scored_table.columns) > MAX_XLSX_COLUMNS:
        raise InputError(
            f"An xlsx sheet is limited to {MAX_XLSX_COLUMNS:,} columns, and {table.name} has "
            f"{len(scored_table.columns):,} with the predictions. {hint}"
        )
    for line_number, cells in chain([(1, scored_table.columns)], table.iter_rows()):
        for text in map(_escape_value, cells):
            # The limit counts UTF-16 code units.
            if (length := len(text.encode("utf-16-le", "surrogatepass")) // 2) > MAX_XLSX_CELL_CHARACTERS:
                raise InputError(
                    f"{table.format_location(line_number)}: an xlsx cell is limited to "
                    f"{MAX_XLSX_CELL_CHARACTERS:,} characters, found {length:,}. {hint}"
                )
            if match := _INVALID_XML_PATTERN.search(text):
                raise InputError(
                    f"{table.format_location(line_number)}: xlsx cannot encode the character {match[0]!r}. {hint}"
                )
