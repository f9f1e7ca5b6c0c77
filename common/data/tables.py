"""Parsing of delimited tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_CELL_CHARACTERS = 10_000_000
# The csv module's default limit of 131,072 characters would reject a long comment.
csv.field_size_limit(MAX_CELL_CHARACTERS)


class RowError(InputError):
    """The row that starts at the 1-based line number `line` is malformed."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


@dataclass(frozen=True)
class TableFormat:
    """The dialect of a table. `quoted` enables CSV quoting, and `columns` names the columns of a headerless file."""

    delimiter: str = "\t"
    quoted: bool = True
    columns: tuple[str, ...] | None = None


def parse_rows(lines: Iterable[str], delimiter: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Parse `lines` strictly, and skip blank rows. Cells such as `NA` and `123` remain strings.

    Args:
        lines: The lines of the table, with their line endings.
        delimiter: The cell separator.
        quoted: Whether double quotes enclose cells, or are ordinary characters.

    Yields:
        The 1-based number of each row's first line, and the row's cells.
    """
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, strict=True
    )
    line_number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise RowError(line_number, f"a quoted cell is not closed correctly ({error})") from error


def read_table(content: bytes, name: str, table_format: TableFormat) -> "pd.DataFrame":
    """Parse UTF-8 `content` in `table_format` into a DataFrame of strings. `name` identifies it in error messages."""
    import pandas as pd

    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text (byte {error.start}).") from error

    columns = list(table_format.columns or ())
    rows = []
    try:
        for line_number, cells in parse_rows(
            io.StringIO(text, newline=""), table_format.delimiter, table_format.quoted
        ):
            if not columns:
                columns = [cell.strip() for cell in cells]
            elif len(cells) == len(columns):
                rows.append(cells)
            else:
                raise RowError(
                    line_number,
                    f"expected {len(columns)} cells separated by {table_format.delimiter!r}, found {len(cells)}",
                )
    except RowError as error:
        raise InputError(f"{name}, {error}.") from error
    if not rows:
        raise InputError(f"{name} has no rows.")
    if len(set(columns)) < len(columns):
        raise InputError(f"{name} has duplicate column names: {', '.join(columns)}.")
    return pd.DataFrame(rows, columns=columns, dtype=str)
