"""Batched inference on a file, in constant memory."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from common import progress
from common.batching import iter_bounded_batches
from common.errors import InputError
from common.filesystem import require_unprotected, require_writable_directory
from offlang.files.columns import find_text_column
from offlang.files.labelled import iter_comments
from offlang.files.reading import open_table, require_path
from offlang.files.table import FileOptions, ScoredTable, count_characters
from offlang.files.writing import resolve_output_format, write_table
from offlang.model.model import Model, resolve_model
from offlang.model.model_io import is_model_file, read_description
from offlang.model.scripts import warn_about_unknown_scripts

BATCH_ROWS, BATCH_CHARACTERS = 4096, 2_000_000
PROBABILITY_DECIMALS = 6

Item = TypeVar("Item")
logger = logging.getLogger("offlang")


def predict(
    model: Model | str | Path,
    file: str | Path,
    out: str | Path | None = None,
    out_format: str | None = None,
    raw: bool = False,
    **file_options: Any,
) -> int:
    """Write each row of a file with its predicted label and its calibrated probabilities.

    The added columns are `prediction`, and `score_LABEL` for each label. If the input has a column with one of these
    names, they all get a numeric suffix, such as `_2`.

    Args:
        model: A fitted `Model`, or the directory of a saved one.
        file: The input file, or "-" for standard input.
        out: The output file, which is written atomically and must not be `file`. None or "-" is standard output.
        out_format: "csv", "tsv", "json", "jsonl", "xlsx" or "parquet". The default is given by the extension of
            `out`, and is CSV for standard output.
        raw: Whether to write CSV and TSV cells unchanged. By default, a cell that a spreadsheet would evaluate as a
            formula is prefixed with an apostrophe.
        **file_options: The fields of `FileOptions`: `text_column`, `format`, `encoding`, `delimiter`, `quoting`,
            `header`, `sheet` and `json_array`. By default, the layout is inferred from the file.

    Returns:
        The number of rows written.

    Raises:
        InputError: If the model, the file, `out` or an option is invalid.
    """
    options, out = FileOptions(**file_options), None if out in (None, "-") else Path(out or "").expanduser()
    require_path(file)
    if not isinstance(model, Model):
        read_description(Path(model).expanduser())  # Fail on an invalid model before reading a large file.
    output_format = resolve_output_format(out, out_format)
    if out:
        _check_output_file(out, Path(file).expanduser())
        if not isinstance(model, Model) and out.exists() and is_model_file(out, Path(model).expanduser()):
            raise InputError(f"--out {out} is a file of the model, which is never overwritten. Choose another path.")
    with open_table(file, options) as table:
        text_field = find_text_column(table, options)
        for _ in iter_comments(table, text_field):  # Validate every comment before inference starts.
            pass
        logger.info("%s, with comments in %r.", table, text_field.name[:80])
        fitted_model, unknown_script_counts = resolve_model(model), []

        def iter_output_rows() -> Iterator[list[Any]]:
            comments = iter_comments(table, text_field, report_missing=False)
            for batch in iter_prediction_batches(comments, table.row_count, lambda row: count_characters(row[1])):
                texts = [text for _, _, text in batch]
                probabilities = fitted_model.compute_probabilities(texts)
                unknown_script_counts.append(fitted_model.has_unknown_script(texts).sum())
                labels = fitted_model.decide_labels(probabilities).tolist()
                rounded_probabilities = probabilities.round(PROBABILITY_DECIMALS).tolist()
                for (_, cells, _), label, row_probabilities in zip(batch, labels, rounded_probabilities, strict=True):
                    yield [*cells, label, *row_probabilities]

        added_columns = _build_prediction_columns(table.columns, fitted_model.classes_.tolist())
        write_table(out and out.resolve(), output_format, ScoredTable(table, added_columns, iter_output_rows(), raw))
    warn_about_unknown_scripts(sum(unknown_script_counts))
    return table.row_count


def iter_prediction_batches(
    items: Iterable[Item], item_count: int, get_size: Callable[[Any], int] = len
) -> Iterator[list[Item]]:
    """Yield batches of `items`, and report the caller's work on each as its fraction of `item_count`.

    A batch is bounded by `BATCH_ROWS` items and by `BATCH_CHARACTERS`, which `get_size` counts for one item.
    """
    completed_count = 0
    for batch in iter_bounded_batches(items, BATCH_ROWS, BATCH_CHARACTERS, get_size):
        with progress.use_span(completed_count / item_count, (completed_count + len(batch)) / item_count):
            yield batch
        completed_count += len(batch)
        progress.report_fraction(completed_count / item_count)


def _build_prediction_columns(input_columns: list[str], classes: list[Any]) -> dict[str, type]:
    """Return the type of each added column by name. If one name is in `input_columns`, all get a numeric suffix."""
    column_types = {"prediction": type(classes[0]), **{f"score_{label}": float for label in classes}}
    used_names = {name.strip().casefold() for name in input_columns}
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    suffix = next(
        candidate
        for candidate in suffixes
        if not used_names & {f"{name}{candidate}".casefold() for name in column_types}
    )
    if suffix:
        logger.info("The input already has prediction columns, so the new ones have the suffix %s.", suffix)
    return {name + suffix: column_type for name, column_type in column_types.items()}


def _check_output_file(output_path: Path, input_path: Path) -> None:
    input_paths = [input_path, Path("/dev/stdin")] if str(input_path) == "-" else [input_path]
    if output_path.exists() and any(path.exists() and output_path.samefile(path) for path in input_paths):
        raise InputError(f"--out {output_path} is the input file, which is never overwritten. Choose another path.")
    if output_path.exists() and not output_path.is_file():
        raise InputError(
            f"--out {output_path} is not a regular file. Choose another path, or omit --out for standard output."
        )
    require_unprotected(output_path)
    require_writable_directory(output_path.resolve().parent, "Choose another --out.")
