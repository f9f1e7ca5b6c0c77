"""The model directory: human-readable metadata in `model.json`, and the fitted components in `parts/`."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from common.errors import InputError
from common.filesystem import require_unprotected, require_writable_directory, write_directory_atomically
from common.garbage_collection import pause_garbage_collection
from common.serialization import Migration, Serializable, load_component, read_component, save_component
from offlang.model import checksums
from offlang.model.migrations import FORMAT_VERSION, SUPPORTED_VERSIONS, migrate_manifest
from offlang.model.serialized_names import COMPONENTS

FORMAT_NAME = "offlang-model"
DESCRIPTION_FILE = "model.json"
_COMPONENTS_DIRECTORY = "parts"
_CHECKPOINT_WEIGHTS = "checkpoint/model.safetensors"
# File managers create these.
_IGNORED_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_model_directory(directory: Path) -> None:
    """Raise an `InputError` unless `directory` is writable, and saving there would replace nothing but a model."""
    directory, hint = directory.expanduser(), "Choose another --out."
    if directory.resolve() == Path.cwd():
        raise InputError(f"The model directory must not be the working directory. Received: {directory}. {hint}")
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, but a model is saved as a directory. {hint}")
    if directory.exists() and (names := {path.name for path in directory.iterdir()} - _IGNORED_FILE_NAMES):
        if not _read_metadata(directory):
            raise InputError(f"{directory} exists and is not a model, so it is not replaced. {hint}")
        extra_names = sorted(names - {DESCRIPTION_FILE, _COMPONENTS_DIRECTORY})
        extra_names += [
            f"{_COMPONENTS_DIRECTORY}/{name}"
            for name in checksums.find_added_files(directory / _COMPONENTS_DIRECTORY)
            if Path(name).name not in _IGNORED_FILE_NAMES
        ]
        if extra_names:
            raise InputError(
                f"Replacing the model {directory} would delete {extra_names[0]}. Move it, or choose another --out."
            )
    for path in (directory, *directory.rglob("*")):
        require_unprotected(path)
    require_writable_directory(directory.resolve().parent, hint)


def is_model_file(path: Path, directory: Path) -> bool:
    """Return whether `path` is the description or among the components of the model in `directory`."""
    return any(
        path.resolve().is_relative_to(directory.resolve() / name) for name in (DESCRIPTION_FILE, _COMPONENTS_DIRECTORY)
    )


def save_model(model: Serializable, description: dict[str, Any], directory: Path) -> None:
    """Write the components of `model`, and its `description`, atomically to `directory`."""
    check_model_directory(directory)
    with write_directory_atomically(directory.expanduser().resolve()) as staging_directory:
        save_component(model, staging_directory / _COMPONENTS_DIRECTORY, COMPONENTS)
        checksums.write_checksums(staging_directory / _COMPONENTS_DIRECTORY)
        metadata = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, **description}
        metadata_json = json.dumps(metadata, indent=1, ensure_ascii=False)
        (staging_directory / DESCRIPTION_FILE).write_text(metadata_json + "\n", "utf-8")


def load_model(directory: Path) -> tuple[Any, dict[str, Any]]:
    """Return the model saved in `directory`, and its description."""
    directory = directory.expanduser()
    description = read_description(directory)
    with pause_garbage_collection(), _verify_checksums_concurrently(directory), _report_corruption(directory):
        model = load_component(directory / _COMPONENTS_DIRECTORY, COMPONENTS, _get_migration(directory))
        model.decide_labels(model.compute_probabilities(["A smoke test. It covers the components."]))
        model.has_seen(["a smoke test of the hashes"])
    return model, description


def read_model_fields(directory: Path, names: Sequence[str]) -> list[Any]:
    """Return the fields `names` of the `Model` component in `directory`, without loading its estimator."""
    read_description(directory)
    with _report_corruption(directory):
        manifest, arrays = read_component(directory / _COMPONENTS_DIRECTORY, _get_migration(directory))
        return [(manifest["values"] | arrays)[name] for name in names]


def read_description(directory: Path) -> dict[str, Any]:
    """Return the contents of `model.json` in `directory`, without the format name and version."""
    if not (metadata := _read_metadata(directory)):
        cause = f"it has no valid offlang {DESCRIPTION_FILE}" if directory.is_dir() else "there is no such directory"
        raise InputError(f"{directory} is not a model: {cause}. `offlang train` creates one.")
    version = metadata.pop("format_version", None)
    if version not in SUPPORTED_VERSIONS:
        raise InputError(
            f"The model {directory} is in format {version}, but this offlang reads formats 1 to {FORMAT_VERSION}. "
            "Upgrade offlang."
        )
    return {name: value for name, value in metadata.items() if name != "format"}


def find_checkpoints(directory: Path) -> list[Path]:
    """Return the transformer checkpoint directories of the model saved in `directory`, after verifying its files."""
    _verify_checksums(directory)
    return sorted(path.parent for path in (directory / _COMPONENTS_DIRECTORY).rglob(_CHECKPOINT_WEIGHTS))


def _get_migration(directory: Path) -> Migration:
    return partial(migrate_manifest, format_version=_read_metadata(directory)["format_version"])


@contextmanager
def _report_corruption(directory: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # The exception type for a corrupt file varies, and tokenizers raises `Exception`.
        raise InputError(f"The model {directory} is corrupt ({error!r}). Copy the entire directory again.") from error


@contextmanager
def _verify_checksums_concurrently(directory: Path) -> Iterator[None]:
    """Verify the checkpoints' weights in a thread while the block runs, and every other file before it.

    Corrupt weights are safe to read, whereas a corrupt LiteRT graph can crash its interpreter. A checksum error
    replaces any error of the block.
    """
    _verify_checksums(directory, lambda name: not name.endswith(_CHECKPOINT_WEIGHTS))
    with ThreadPoolExecutor(1) as executor:
        verification = executor.submit(_verify_checksums, directory, lambda name: name.endswith(_CHECKPOINT_WEIGHTS))
        try:
            yield
        finally:
            verification.result()


def _verify_checksums(directory: Path, is_selected: Callable[[str], bool] = lambda name: True) -> None:
    has_checksums = _read_metadata(directory).get("format_version", 1) > 1
    if names := checksums.find_corrupt_files(directory / _COMPONENTS_DIRECTORY, is_selected, has_checksums):
        raise InputError(
            f"The model {directory} is corrupt: {_COMPONENTS_DIRECTORY}/{names[0]} is missing or differs from its "
            "checksum. Copy the entire directory again."
        )


def _read_metadata(directory: Path) -> dict[str, Any]:
    """Return the contents of `model.json`, or an empty dict if it is missing, unreadable or of another format."""
    try:
        metadata = json.loads((directory / DESCRIPTION_FILE).read_text(encoding="utf-8-sig"))
        return metadata if metadata["format"] == FORMAT_NAME else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
