"""Reading one sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from common.errors import InputError
from offlang.files.source import check_compression_ratio
from offlang.files.structure import parse_sheet_table
from offlang.files.table import FileOptions, Row, Table, format_cell


def read_sheet(name: str, path: Path, options: FileOptions) -> Table:
    """Return `options.sheet`, or else the only non-empty sheet, of the workbook at `path` as a table called `name`."""
    with _open_workbook(name, path, data_only=False) as workbook:
        title = _select_sheet(name, workbook, options.sheet)

    def iter_rows() -> Iterator[Row]:
        with ExitStack() as stack:

            def iter_sheet_rows(data_only: bool) -> Iterator[Any]:
                sheet = stack.enter_context(_open_workbook(name, path, data_only))[title]
                sheet.reset_dimensions()  # Some writers store wrong dimensions, which would truncate the sheet.
                yield from sheet.iter_rows()

            # openpyxl reads either formulas or their cached values. The second reader opens at the first formula.
            cached_rows = enumerate(iter_sheet_rows(data_only=True), 1)
            for row_number, cells in enumerate(iter_sheet_rows(data_only=False), 1):
                cached_cells: Any = repeat(None)
                if any(cell.data_type == "f" for cell in cells):
                    cached_cells = next(row for cached_number, row in cached_rows if cached_number == row_number)
                values = list(map(_get_cell_value, cells, cached_cells))
                if any(format_cell(value).strip() for value in values):
                    yield row_number, values

    return parse_sheet_table(name, iter_rows, options)


def _get_cell_value(cell: Any, cached_cell: Any) -> Any:
    """A formula without a valid cached value is read as text, since it is usually a comment that starts with `=`."""
    if cached_cell is not None and cached_cell.value is not None and cached_cell.data_type != "e":
        cell = cached_cell
    if cell.data_type == "n" and isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format)) if len(cell.number_format) > 1 else cell.value
    value = getattr(cell.value, "text", cell.value)  # An array formula keeps its source in `text`.
    return unescape(value) if isinstance(value, str) else value


def _select_sheet(name: str, workbook: Any, requested_sheet: str | int | None) -> str:
    titles = [sheet.title for sheet in workbook.worksheets]
    if requested_sheet is None:
        candidates = [
            sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible" and _has_values(sheet)
        ]
        if len(candidates) > 1:
            raise InputError(f"{name} has several sheets. Select one with --sheet: {', '.join(map(repr, candidates))}.")
        return (candidates or titles)[0]
    titles_by_number = {str(sheet_number): title for sheet_number, title in enumerate(titles, 1)}
    titles_by_name = {title.casefold(): title for title in titles}
    if title := (titles_by_number | titles_by_name).get(str(requested_sheet).casefold()):
        return title
    raise InputError(f"--sheet {requested_sheet}: {name} has no such sheet. Sheets: {', '.join(map(repr, titles))}.")


def _has_values(sheet: Any) -> bool:
    sheet.reset_dimensions()
    return any(value is not None for row in sheet.iter_rows(values_only=True) for value in row)


@contextmanager
def _open_workbook(name: str, path: Path, data_only: bool) -> Iterator[Any]:
    warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles and extensions, which are not read.
    try:
        with zipfile.ZipFile(path) as archive:
            uncompressed_bytes = sum(member.file_size for member in archive.infolist())
        check_compression_ratio(name, path.stat().st_size, uncompressed_bytes, "Save the sheet as CSV.")
        with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=data_only)) as workbook:
            yield workbook
    except InputError:
        raise
    except Exception as error:  # openpyxl propagates any exception of its zip and XML parsers.
        raise InputError(f"{name} is corrupt, or is not an xlsx workbook ({error}). Save it again as xlsx.") from error
