"""The CSV file of predicted labels that `--submit` writes."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from common.errors import InputError
from common.filesystem import require_writable_directory, write_text_atomically

HEADER = "id,label"


def check_submission(path: Path) -> None:
    """Raise `InputError` if `path` is not writable, or is an existing file other than a submission."""
    require_writable_directory(path.parent, "Choose another --submit.")
    if path.exists() and not (path.is_file() and _is_empty_or_submission(path)):
        raise InputError(f"{path} exists, and is not an earlier submission. Choose another --submit.")


def write_submission(path: Path, ids: Sequence[str], labels: Sequence[str]) -> None:
    """Write a CSV file to `path`, with a row for each of `ids` and its item of `labels`."""
    csv_buffer = io.StringIO()
    csv.writer(csv_buffer, lineterminator="\n").writerows([HEADER.split(","), *zip(ids, labels, strict=True)])
    write_text_atomically(path, csv_buffer.getvalue())


def _is_empty_or_submission(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(100) in ("", f"{HEADER}\n")
