"""Writing a table with prediction columns appended, escaped against formula injection."""

import csv
import io
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from common.errors import InputError
from common.filesystem import write_file_atomically
from common.text import FORMULA
from offlang.files.table import MISSING, OUTPUT_FORMATS, ScoredTable, encode_json, format_cell, infer_format
from offlang.report.terminal import escape_control_characters

_NUMBER_PATTERN = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")

logger = logging.getLogger("offlang")


def resolve_output_format(output_path: Path | None, requested_format: str | None) -> str:
    """Return `requested_format`, or else the format of the extension of `output_path` (CSV for standard output)."""
    output_format = requested_format or (infer_format(output_path.suffix) if output_path else "csv")
    if output_format not in OUTPUT_FORMATS:
        raise InputError(
            f"--out-format, or else the extension of --out, must be one of {', '.join(OUTPUT_FORMATS)}. "
            f"Received: {requested_format or output_path}"
        )
    if output_path is None and output_format in ("xlsx", "parquet"):
        raise InputError(f"--out-format {output_format} cannot be written to standard output. Add --out.")
    return output_format


def write_table(output_path: Path | None, output_format: str, scored_table: ScoredTable) -> None:
    """Write `scored_table` in `output_format`: atomically to `output_path`, or to standard output if it is `None`."""
    if scored_table.table.may_contain_surrogates and output_format not in ("json", "jsonl"):
        scored_table = _replace_surrogates(scored_table)
    if output_path is None:
        _WRITERS[output_format](sys.stdout.buffer, scored_table)
        return
    with write_file_atomically(output_path) as file:
        if output_format in ("csv", "tsv"):
            file.write("\ufeff".encode())  # Excel needs the byte-order mark to detect UTF-8.
        _WRITERS[output_format](file, scored_table)


def _replace_surrogates(scored_table: ScoredTable) -> ScoredTable:
    """Return `scored_table` with U+FFFD for each unpaired surrogate. The count is logged after the last row."""
    replacement_count = 0

    def convert_cell(cell: Any) -> Any:
        nonlocal replacement_count
        if not isinstance(cell, str | list | dict):
            return cell
        text, count = _SURROGATE_PATTERN.subn("\ufffd", format_cell(cell))
        replacement_count += count
        return text

    def iter_rows() -> Iterator[list[Any]]:
        yield from (list(map(convert_cell, row)) for row in scored_table.rows)
        if replacement_count:
            logger.warning(
                "Unpaired surrogates, such as truncated emoji, written as U+FFFD: %s.", f"{replacement_count:,}"
            )

    table = replace(scored_table.table, columns=list(map(convert_cell, scored_table.table.columns)))
    return replace(scored_table, table=table, rows=iter_rows())


def _write_delimited(file: IO[bytes], scored_table: ScoredTable, delimiter: str) -> None:
    convert_cell = format_cell if scored_table.raw else _escape_formula
    with _open_text_stream(file, "strict") as stream:
        rows = chain([scored_table.columns], scored_table.rows)
        csv.writer(stream, delimiter=delimiter).writerows(map(convert_cell, row) for row in rows)


def _escape_formula(cell: Any) -> str:
    text = format_cell(cell)
    return f"'{text}" if FORMULA.match(text) and not _NUMBER_PATTERN.fullmatch(text) else text


def _write_json(file: IO[bytes], scored_table: ScoredTable, as_array: bool) -> None:
    names = scored_table.get_unique_column_names()
    records = (
        encode_json({name: cell for name, cell in zip(names, row, strict=True) if cell is not MISSING})
        for row in scored_table.rows
    )
    with _open_text_stream(file, "backslashreplace") as stream:
        if as_array:
            stream.write("[")
            stream.writelines(f"{',' if index else ''}\n{record}" for index, record in enumerate(records))
            stream.write("\n]\n")
        else:
            stream.writelines(f"{record}\n" for record in records)


def _write_xlsx(file: IO[bytes], scored_table: ScoredTable) -> None:
    from offlang.files.xlsx_writing import write_xlsx

    write_xlsx(file, scored_table)


def _write_parquet(file: IO[bytes], scored_table: ScoredTable) -> None:
    from offlang.files.parquet_format import write_parquet

    write_parquet(file, scored_table)


class _TerminalTextWrapper(io.TextIOWrapper):
    def write(self, text: str) -> int:
        return super().write(escape_control_characters(text.replace("\r\n", "\n")))


@contextmanager
def _open_text_stream(file: Any, errors: str) -> Iterator[IO[str]]:
    stream = (_TerminalTextWrapper if file.isatty() else io.TextIOWrapper)(file, "utf-8", errors, newline="")
    try:
        yield stream
    finally:
        stream.detach()


_WRITERS: dict[str, Callable[[IO[bytes], ScoredTable], None]] = {
    "csv": partial(_write_delimited, delimiter=","),
    "tsv": partial(_write_delimited, delimiter="\t"),
    "json": partial(_write_json, as_array=True),
    "jsonl": partial(_write_json, as_array=False),
    "xlsx": _write_xlsx,
    "parquet": _write_parquet,
}
