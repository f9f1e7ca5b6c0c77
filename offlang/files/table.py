"""The format-independent representation of an input file, and the options for parsing it."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any

from common.errors import InputError

SAMPLE_ROW_COUNT, SAMPLE_CHARACTERS = 1000, 20_000_000
MAX_COLUMNS = 16_384
OUTPUT_FORMATS = ("csv", "tsv", "json", "jsonl", "xlsx", "parquet")
FORMATS = (*OUTPUT_FORMATS, "fasttext", "text")
FORMAT_NAMES = "CSV, TSV, JSON, JSON Lines, xlsx, Parquet, fastText or plain text, optionally compressed with gzip"
FORMATS_HINT = f"The supported formats are {FORMAT_NAMES}."
_EXTENSION_TO_FORMAT = {**{f".{name}": name for name in (*OUTPUT_FORMATS, "text")}, ".ndjson": "jsonl", ".txt": "text"}

# (line number, cells). In a file without a line per row, such as xlsx, the first element is the row number.
Row = tuple[int, list[Any]]
# Returns a new iterator from the start of the file on each call.
RowReader = Callable[[], Iterator[Row]]
# Sentinel for a key that a JSON object lacks, as distinct from a null value.
MISSING = object()


@dataclass(frozen=True)
class FileOptions:
    """Parsing options. An option that is `None` is inferred from the file.

    Args:
        text_column: Name or 1-based index of the text column, or the dotted name of a nested field.
        label_column: The same for the label column.
        format: One of `FORMATS`.
        encoding: Text encoding, which is never inferred.
        delimiter: One character, or `"tab"`.
        quoting: `"on"` if quotation marks enclose cells, `"off"` if they are literal text.
        header: Whether the first row contains the column names.
        sheet: Name or 1-based index of an xlsx sheet.
        rename: Mapping from labels in the file to their replacements.
        label_threshold: Converts numeric labels to two classes: 1 from this value upwards, and 0 below it.
        drop_label: The label or labels, as written in the file, whose rows are dropped. Stored as a tuple.
        json_array: Dotted name of the JSON array whose elements are the rows. An empty string is the top level,
            and `*` selects every entry of an object.
    """

    text_column: str | int | None = None
    label_column: str | int | None = None
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quoting: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    rename: Mapping[Any, Any] | None = None
    label_threshold: float | None = None
    drop_label: Any = None
    json_array: str | None = None

    def __post_init__(self) -> None:
        for option, column in {"--text-column": self.text_column, "--label-column": self.label_column}.items():
            if isinstance(column, Iterable) and not isinstance(column, str):
                raise InputError(f"{option} must be one column. Received: {column!r}")
        threshold = self.label_threshold
        if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
            raise InputError(f"--label-threshold must be a finite number. Received: {threshold!r}")
        if threshold is not None:
            object.__setattr__(self, "label_threshold", float(threshold))
        if self.drop_label is not None:
            is_collection = isinstance(self.drop_label, Iterable) and not isinstance(self.drop_label, str)
            object.__setattr__(self, "drop_label", tuple(self.drop_label) if is_collection else (self.drop_label,))
        for name, choices in {"format": FORMATS, "quoting": ("on", "off")}.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"--{name} must be one of {', '.join(choices)}. Received: {getattr(self, name)}")
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, or the word tab. Received: {self.delimiter}")
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise InputError(
                f"--encoding must be a text encoding such as utf-16 or cp1252. Received: {self.encoding}"
            ) from error


@dataclass
class Table:
    """A streamed table: rows are read from the file on demand and are not kept in memory.

    Args:
        name: Name of the source, for messages.
        columns: Column names.
        row_count: Number of data rows.
        iter_rows: Rereads the file and yields its data rows, each with one cell per column.
        location_unit: `"line"`, `"row"` or `"element"`, whichever the first element of a `Row` counts.
        schema: Arrow schema, for a Parquet file.
        encoding: Text encoding of binary cells.
        may_contain_surrogates: Whether a string may have an unpaired surrogate, as JSON's escapes allow.
    """

    name: str
    columns: list[str]
    row_count: int
    iter_rows: RowReader
    location_unit: str = "line"
    schema: Any = None
    encoding: str = "utf-8"
    may_contain_surrogates: bool = False

    @cached_property
    def sample_cells(self) -> list[list[Any]]:
        return list(_iter_sample_cells(self.iter_rows))

    @cached_property
    def sample(self) -> list[list[str]]:
        return [list(map(format_cell, cells)) for cells in self.sample_cells]

    def __str__(self) -> str:
        return f"{self.name}: {self.row_count:,} {'row' if self.row_count == 1 else 'rows'}"

    def format_location(self, line_number: int) -> str:
        """Return the prefix of an error message about `line_number`, such as `comments.csv, line 14`."""
        return f"{self.name}, {self.location_unit} {line_number}"


@dataclass(frozen=True)
class ScoredTable:
    """An input table with prediction columns appended.

    Args:
        table: The input table.
        added_columns: Name and type of each appended column.
        rows: Output rows: the cells of `table`, then one cell per appended column.
        raw: Disable formula escaping in CSV and TSV.
    """

    table: Table
    added_columns: dict[str, type]
    rows: Iterable[list[Any]]
    raw: bool = False

    @property
    def columns(self) -> list[str]:
        return [*self.table.columns, *self.added_columns]

    def get_unique_column_names(self) -> list[str]:
        """Return `columns` with a name for each unnamed one. Raise `InputError` if a name is repeated."""
        names = [name or f"column {index + 1}" for index, name in enumerate(self.columns)]
        name, column_count = Counter(names).most_common(1)[0]
        if column_count > 1:
            raise InputError(
                f"{self.table.name} has {column_count} columns named {name!r}. Rename one, or write CSV or xlsx."
            )
        return names


def read_sample(iter_rows: RowReader) -> list[list[str]]:
    """Return the first rows of `iter_rows`, up to `SAMPLE_ROW_COUNT` and `SAMPLE_CHARACTERS`, as strings."""
    return [list(map(format_cell, cells)) for cells in _iter_sample_cells(iter_rows)]


def _iter_sample_cells(iter_rows: RowReader) -> Iterator[list[Any]]:
    character_count = 0
    for _, cells in islice(iter_rows(), SAMPLE_ROW_COUNT):
        yield cells
        if (character_count := character_count + count_characters(cells)) > SAMPLE_CHARACTERS:
            return


def count_characters(cells: list[Any]) -> int:
    """Return the approximate total length of `cells` as text."""
    return sum(map(len, map(str, cells)))


def infer_format(extension: str) -> str | None:
    """Return the format that a file `extension`, such as `.csv`, implies, or `None` for an unknown one."""
    return _EXTENSION_TO_FORMAT.get(extension.lower())


def format_cell(cell: Any) -> str:
    """Return `cell` as a string: empty for `None`, `MISSING` and NaN, UTF-8 for bytes, and JSON for a list or dict."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell is MISSING or cell != cell:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return encode_json(cell) if isinstance(cell, list | dict) else str(cell)


def encode_json(value: Any) -> str:
    """Return `value` as valid JSON: NaN and infinity are null, and a type that JSON lacks is a string."""
    try:
        return _STRICT_ENCODER.encode(value)
    except ValueError:
        return _STRICT_ENCODER.encode(json.loads(json.dumps(value, default=format_cell), parse_constant=lambda _: None))


_STRICT_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=format_cell)
