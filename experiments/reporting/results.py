"""Reading and writing `results.json` and its prediction files. Each item of its `rows` list is a record."""

import csv
import hashlib
import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from common.errors import InputError
from common.filesystem import require_writable_directory, write_text_atomically
from offlang.model.serialized_names import serialize_settings

FORMAT_VERSION = 1
RESULTS_FILENAME = "results.json"
# A new record replaces the stored one that is equal in all of these fields.
_IDENTITY_FIELDS = ("dataset", "task", "model", "split", "seed", "setup")

ResultRecord = dict[str, Any]


def list_training_summaries(record: ResultRecord) -> list[dict[str, Any]]:
    """Return the training summary of each ensemble member of `record`, or of its single model."""
    return record["training"].get("members", [record["training"]])


def get_epoch_count(record: ResultRecord) -> int | None:
    """Return the `epochs` setting of the last training step of `record`, or None for a model without one."""
    settings = record.get("settings", {})
    return (settings.get("fine_tuning") or settings.get("options", {}).get("settings") or {}).get("epochs")


def group_records(
    records: Sequence[ResultRecord], key: str | Callable[[ResultRecord], str]
) -> dict[str, list[ResultRecord]]:
    """Return `records` grouped by `key`, a field name or a function of the record, in order of first occurrence."""
    groups: dict[str, list[ResultRecord]] = {}
    for record in records:
        groups.setdefault(key(record) if callable(key) else record[key], []).append(record)
    return groups


def read_rows(directory: Path) -> list[ResultRecord]:
    """Return the records in the `results.json` of `directory`, or an empty list if there is no such file.

    Raises:
        InputError: If the file is invalid, or its `format_version` is above `FORMAT_VERSION`.
    """
    path = directory / RESULTS_FILENAME
    if not path.exists():
        return []
    hint = "Move the file, or choose another --out."
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
        version, records = document["format_version"], document["rows"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by a newer offlang: format_version must be at most {FORMAT_VERSION}, "
                f"got {version}. {hint}"
            )
        for record in records:
            _serialize_identity(record)  # Raises KeyError if an identity field is missing.
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is corrupt, or is not an offlang results file. {hint}") from error
    return records


def prepare_output_directory(directory: Path) -> None:
    """Create `directory`, and raise `InputError` if it is not writable or has an invalid `results.json`."""
    for path in (directory, directory / "predictions"):
        require_writable_directory(path, "Choose another --out.")
    read_rows(directory)


def save_row(directory: Path, record: ResultRecord, split_outputs: dict[str, Any]) -> None:
    """Add a record to `results.json`, and write its predictions by example id, without texts or true labels.

    Args:
        directory: The results directory.
        record: Updated in place to equal what `read_rows` returns: it gains `predictions`, and its dataclasses
            become dicts.
        split_outputs: The split's `ids`, `predictions`, and `probabilities` by label.
    """
    record.update(json.loads(json.dumps(record, default=serialize_settings)))
    digest = hashlib.sha256(_serialize_identity(record).encode()).hexdigest()[:8]
    record["predictions"] = f"predictions/{record['dataset']}_{record['model']}_{record['split']}_{digest}.csv"
    csv_buffer = io.StringIO()
    writer = csv.writer(csv_buffer, lineterminator="\n")
    writer.writerow(["id", "prediction", *(f"score_{label}" for label in record["labels"])])
    scores = ([f"{value:.6g}" for value in split_outputs["probabilities"][label]] for label in record["labels"])
    writer.writerows(zip(split_outputs["ids"], split_outputs["predictions"], *scores, strict=True))

    with FileLock(directory / ".lock"):
        records = {_serialize_identity(entry): entry for entry in [*read_rows(directory), record]}
        write_text_atomically(directory / record["predictions"], csv_buffer.getvalue())
        # One line per record keeps the file readable despite the long training histories.
        lines = ",\n".join(map(json.dumps, records.values()))
        write_text_atomically(
            directory / RESULTS_FILENAME, f'{{"format_version": {FORMAT_VERSION}, "rows": [\n{lines}\n]}}\n'
        )


def read_predictions(directory: Path, record: ResultRecord, column: str = "prediction") -> dict[str, str]:
    """Return `column` of the predictions of `record` in `directory`, by example id, in file order."""
    with (directory / record["predictions"]).open(encoding="utf-8") as file:
        return {csv_row["id"]: csv_row[column] for csv_row in csv.DictReader(file)}


def _serialize_identity(record: ResultRecord) -> str:
    return json.dumps([record[key] for key in _IDENTITY_FIELDS], sort_keys=True)
