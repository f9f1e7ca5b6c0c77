"""Loading public data sets from the user's data directory or from the download cache."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path, PurePosixPath

import pandas as pd

from common.data.catalogue import DATASETS, SUBTASK_COLUMNS, DataFile, Dataset, DatasetSplit
from common.data.comments import Comments
from common.data.tables import read_table
from common.errors import DataUnavailableError, InputError


def load_dataset(
    name: str, data_dir: Path | None = None, splits: Sequence[str] = (), task: str = "a"
) -> dict[str, Comments]:
    """Load a public data set, and verify its fingerprints.

    Args:
        name: A key of `DATASETS`.
        data_dir: The directory to search for the files. If it is given, nothing is downloaded or written.
        splits: The names of the official splits to load. The default is all labelled splits.
        task: The sub-task whose labels to load: one of `list_tasks(name)`.

    Returns:
        The comments by split name.

    Raises:
        DataUnavailableError: A file is missing, cannot be downloaded, or differs from the published version.
    """
    if task not in list_tasks(name):
        raise InputError(f"`task` must be one of {', '.join(list_tasks(name))} for {name}. Received: {task!r}")
    dataset = DATASETS[name]
    if task != "a":
        task_splits = {
            split_name: replace(split, fingerprint=split.subtasks[task]) for split_name, split in dataset.splits.items()
        }
        dataset = replace(dataset, label_column=SUBTASK_COLUMNS[task], splits=task_splits)
    return {
        split_name: _convert_to_comments(dataset, table)
        for split_name, table in _load_tables(dataset, data_dir, splits).items()
    }


def list_tasks(name: str) -> list[str]:
    """Return the sub-tasks of the data set `name`."""
    return ["a", *next(iter(DATASETS[name].splits.values())).subtasks]


def load_table(name: str, split_name: str, data_dir: Path | None, *columns: str) -> pd.DataFrame:
    """Return all columns of one split of the data set `name`. It must have `columns`. See `load_dataset`."""
    return _load_tables(DATASETS[name], data_dir, [split_name], columns)[split_name]


def find_file(directory: Path, name: str) -> Path | None:
    """Return the first file `name` in `directory` or up to three levels below, as in an extracted archive, or None."""
    return next((path for depth in range(4) for path in sorted(directory.glob("*/" * depth + name))), None)


def _load_tables(
    dataset: Dataset, data_dir: Path | None, split_names: Sequence[str], columns: Sequence[str] = ()
) -> dict[str, pd.DataFrame]:
    splits = {
        split_name: split
        for split_name, split in dataset.splits.items()
        if (split_name in split_names if split_names else split.is_labelled)
    }
    if data_dir and not data_dir.is_dir():
        cause = "is a file: pass its parent directory" if data_dir.exists() else "does not exist: check the path"
        hint = _format_download_hint(splits.values(), "the data directory")
        raise DataUnavailableError(f"{data_dir} (from --data-dir or OFFLANG_DATA) {cause}.\n{hint}")
    try:
        return {split_name: _load_split(dataset, split, data_dir, columns) for split_name, split in splits.items()}
    except InputError as error:
        raise DataUnavailableError(f"{error}\n{_format_download_hint(splits.values(), data_dir)}") from error


def _load_split(dataset: Dataset, split: DatasetSplit, data_dir: Path | None, columns: Sequence[str]) -> pd.DataFrame:
    paths = [_resolve_file_path(file, data_dir) if data_dir else file.download.fetch() for file in split.files]
    tables = [_read_data_file(file, path, dataset.id_column) for file, path in zip(split.files, paths, strict=True)]
    table = reduce(lambda left, right: left.merge(right, on=dataset.id_column), tables)
    if not split.is_labelled:
        table[dataset.label_column] = ""
    _require_columns(table, paths[0], dataset.text_column, dataset.label_column, *columns)
    comments = _convert_to_comments(dataset, table)
    if comments.compute_fingerprint() != split.fingerprint:
        source = " with ".join(map(str, paths))
        raise InputError(
            f"{source} is truncated or modified: its {len(comments):,} rows do not match the published data."
        )
    return table


def _convert_to_comments(dataset: Dataset, table: pd.DataFrame) -> Comments:
    return Comments(*(list(table[name]) for name in (dataset.id_column, dataset.text_column, dataset.label_column)))


def _resolve_file_path(file: DataFile, data_dir: Path) -> Path:
    if path := find_file(data_dir, file.name) or find_file(data_dir, file.download.name):
        return path
    raise InputError(f"{file.name} is not in {data_dir} (from --data-dir or OFFLANG_DATA).")


def _read_data_file(file: DataFile, path: Path, id_column: str) -> pd.DataFrame:
    try:
        content = path.read_bytes() if path.name == file.name else _read_zip_member(path, file.name)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    table = read_table(content, str(path), file.table_format)
    if file.table_format.columns and id_column not in file.table_format.columns:
        table[id_column] = [str(index + 1) for index in range(len(table))]
    _require_columns(table, path, id_column)
    return table.apply(lambda column: column.str.strip())


def _read_zip_member(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if PurePosixPath(member).name == name:
                return archive.read(member)
    raise InputError(f"{path} does not contain {name}.")


def _require_columns(table: pd.DataFrame, path: Path, *names: str) -> None:
    for name in names:
        if name not in table.columns:
            raise InputError(f"{path} has no column {name!r} in its header.")


def _format_download_hint(splits: Iterable[DatasetSplit], directory: Path | str | None) -> str:
    downloads = list(dict.fromkeys(file.download for split in splits for file in split.files))
    directory = directory or downloads[0].cached_path.parent
    url_lines = [f"  {download.url}" for download in downloads]
    return "\n".join([f"Download these files to {directory}:", *url_lines, downloads[0].notice])
