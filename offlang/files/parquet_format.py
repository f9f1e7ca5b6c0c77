"""Reading and writing Parquet, in bounded batches."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import IO, Any

import pyarrow
from pyarrow import parquet

from common.batching import iter_bounded_batches
from common.errors import InputError
from offlang.files.source import Source, check_compression_ratio
from offlang.files.table import MISSING, Row, ScoredTable, Table, count_characters, format_cell

_READ_BATCH_BYTES, _MIN_READ_BATCH_ROWS, _MAX_READ_BATCH_ROWS = 64_000_000, 64, 1024
# Above either value, a row group may repeat a very long cell, so a batch has no minimum size.
_HIGH_COMPRESSION_RATIO, _LARGE_ROW_BYTES = 50, 5000
_WRITE_BATCH_ROWS, _WRITE_BATCH_CHARACTERS = 20_000, 20_000_000
# In order of preference for a column that several types can hold.
_ARROW_TYPES = {
    bool: pyarrow.bool_(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    datetime: pyarrow.timestamp("us"),
    date: pyarrow.date32(),
    time: pyarrow.time64("us"),
    timedelta: pyarrow.duration("us"),
    str: pyarrow.string(),
}


@dataclass(frozen=True)
class _ArrowCell:
    """A value that has no Python equivalent, such as a date after the year 9999."""

    scalar: Any

    def __str__(self) -> str:
        return " ".join(pyarrow.array([self.scalar]).to_string(skip_new_lines=True)[1:-1].split())


def read_parquet(source: Source) -> Table:
    """Return the Parquet file `source` as a table."""

    @contextmanager
    def open_file() -> Iterator[Any]:
        try:
            with parquet.ParquetFile(source.path, pre_buffer=False, buffer_size=2**20) as file:
                yield file
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{source.name} is corrupt, or is not a Parquet file ({error}).") from error

    def iter_rows() -> Iterator[Row]:
        row_number = 1
        with open_file() as file:
            for index in range(file.num_row_groups):
                batch_size = _compute_batch_size(f"{source.name}, row {row_number}", file.metadata.row_group(index))
                for batch in file.iter_batches(batch_size, [index], use_threads=False):
                    columns = [_convert_array(source.name, row_number, array) for array in batch.columns]
                    yield from enumerate(map(list, zip(*columns, strict=True)), row_number)
                    row_number += batch.num_rows

    with open_file() as file:
        schema = file.schema_arrow
        return Table(source.name, schema.names, file.metadata.num_rows, iter_rows, "row", schema, source.encoding)


def _compute_batch_size(location: str, row_group: Any) -> int:
    """With dictionary or delta encoding, each decoded row can be as large as the entire encoded `row_group`."""
    columns = [row_group.column(index) for index in range(row_group.num_columns)]
    compressed_bytes = sum(column.total_compressed_size for column in columns)
    # Run-length encoding can store a list of any length in a few bytes.
    list_bytes = sum(8 * max(0, column.num_values - row_group.num_rows) for column in columns)
    encoded_bytes = list_bytes + sum(column.total_uncompressed_size for column in columns)
    hint = "Write it with smaller row groups, or without compression."
    check_compression_ratio(f"{location}: the row group", compressed_bytes, encoded_bytes, hint)
    max_ordinary_bytes = min(_HIGH_COMPRESSION_RATIO * compressed_bytes, _LARGE_ROW_BYTES * row_group.num_rows)
    min_rows = 1 if encoded_bytes > max_ordinary_bytes else _MIN_READ_BATCH_ROWS
    return min(max(_READ_BATCH_BYTES // max(encoded_bytes, 1), min_rows), _MAX_READ_BATCH_ROWS)


def _convert_array(name: str, first_row_number: int, array: Any) -> list[Any]:
    def convert_scalar(row_number: int, scalar: Any) -> Any:
        try:
            return scalar.as_py()
        except UnicodeError as error:
            raise InputError(f"{name}, row {row_number}: a string cannot be decoded as UTF-8.") from error
        except (OverflowError, ValueError, KeyError):
            return _ArrowCell(scalar)

    try:
        return array.to_pylist()
    except (OverflowError, ValueError, KeyError):
        return [convert_scalar(row_number, scalar) for row_number, scalar in enumerate(array, first_row_number)]


def write_parquet(file: IO[bytes], scored_table: ScoredTable) -> None:
    """Write `scored_table` to `file`, with the input's Arrow types, or else with the types of its cells."""
    table, names = scored_table.table, scored_table.get_unique_column_names()
    input_types = table.schema.types if table.schema else map(_ARROW_TYPES.get, _infer_column_types(table))
    added_types = map(_ARROW_TYPES.get, scored_table.added_columns.values())
    schema = pyarrow.schema(zip(names, [*input_types, *added_types], strict=True))
    batches = iter_bounded_batches(scored_table.rows, _WRITE_BATCH_ROWS, _WRITE_BATCH_CHARACTERS, count_characters)
    with parquet.ParquetWriter(file, schema) as writer:
        for rows in batches:
            arrays = list(map(_build_array, zip(*rows, strict=True), schema.types))
            writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _build_array(cells: Iterable[Any], arrow_type: Any) -> Any:
    is_string = arrow_type == _ARROW_TYPES[str]

    def convert_cell(cell: Any) -> Any:
        if cell is None or cell is MISSING:
            return None
        return cell.scalar if isinstance(cell, _ArrowCell) else format_cell(cell) if is_string else cell

    return pyarrow.array(list(map(convert_cell, cells)), arrow_type)


def _infer_column_types(table: Table) -> list[type]:
    """Return per column the first of `_ARROW_TYPES` that holds all its non-null cells exactly, or else `str`."""
    candidates_by_column: list[set[type] | None] = [None] * len(table.columns)
    for _, cells in table.iter_rows():
        for index, cell in enumerate(cells):
            if cell is not None and cell is not MISSING:
                candidates, exact_types = candidates_by_column[index], _get_exact_types(cell)
                candidates_by_column[index] = exact_types if candidates is None else candidates & exact_types
    return [
        next((dtype for dtype in _ARROW_TYPES if dtype in (candidates or ())), str)
        for candidates in candidates_by_column
    ]


def _get_exact_types(cell: Any) -> set[type]:
    """Return the column types that can hold `cell` without loss."""
    if type(cell) is int:
        return {dtype for dtype, limit in ((int, 2**63), (float, 2**53)) if abs(cell) < limit}
    return {type(cell)}
