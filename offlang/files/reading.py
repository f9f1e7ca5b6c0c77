"""Opening a file or standard input as a `Table`, with the reader of its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from common.errors import InputError
from offlang.files.detection import detect_format
from offlang.files.fasttext_format import read_fasttext
from offlang.files.json_format import read_json
from offlang.files.source import Source, open_source
from offlang.files.structure import find_delimiter, parse_delimited_table
from offlang.files.table import FileOptions, Row, Table


@contextmanager
def open_table(source: str | Path, options: FileOptions, has_labels: bool = False) -> Iterator[Table]:
    """Validate the structure of an entire file, and open it as a table.

    Args:
        source: File path, or `"-"` for standard input.
        options: Parsing options.
        has_labels: Whether a label column is expected, which rules out detecting the file as plain text.

    Yields:
        A table that can be read until the context exits.
    """
    require_path(source)
    with open_source(source, options.encoding) as opened_source:
        yield _read_table(opened_source, options, has_labels)


def require_path(source: Any) -> None:
    """Raise `InputError` unless `source` is a `str` or a `Path`."""
    if not isinstance(source, str | Path):
        raise InputError(
            f"Expected a file path, not a {type(source).__name__}. For in-memory data, use "
            "offlang.train(texts, labels), and the model's predict and score methods."
        )


def _read_table(source: Source, options: FileOptions, has_labels: bool) -> Table:
    file_format = detect_format(source, options)
    if options.sheet is not None and file_format != "xlsx":
        raise InputError(f"--sheet {options.sheet} requires an xlsx workbook, and {source.name} is not one.")
    if file_format in ("json", "jsonl"):
        return read_json(source, options, file_format)
    if options.json_array is not None:
        raise InputError(f"--json-array {options.json_array} requires a JSON file, and {source.name} is not one.")
    if file_format == "xlsx":
        from offlang.files.xlsx_reading import read_sheet

        return read_sheet(source.name, source.path, options)
    if file_format == "parquet":
        from offlang.files.parquet_format import read_parquet

        return read_parquet(source)
    if file_format == "fasttext":
        return read_fasttext(source)
    if file_format == "text":
        return _read_plain_text(source)

    delimiter = options.delimiter or ("\t" if file_format == "tsv" else None)
    if not delimiter:
        has_table_extension = source.extension_format in ("csv", "tsv")
        is_table = has_labels or file_format or has_table_extension or options.header or options.text_column
        delimiter = find_delimiter(source.name, source.iter_lines, options, allow_plain_text=not is_table)
    if not delimiter:
        return _read_plain_text(source)
    return parse_delimited_table(source.name, source.iter_lines, delimiter, options, has_labels)


def _read_plain_text(source: Source) -> Table:
    def iter_rows() -> Iterator[Row]:
        return ((line_number, [line.rstrip("\r\n")]) for line_number, line in enumerate(source.iter_lines(), 1))

    return Table(source.name, ["text"], sum(1 for _ in source.iter_lines()), iter_rows)
