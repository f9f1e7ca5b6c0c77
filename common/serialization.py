"""Serialization of fitted components to directories of JSON and arrays. Loading executes no stored code."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from safetensors import numpy as safetensors

from common.serialized_class import SerializedClass, find_serialized_name
from common.training.backend import require_unforked_runtime, start_quietly

_MANIFEST_FILE, _ARRAYS_FILE = "part.json", "arrays.safetensors"

Manifest = dict[str, Any]
# Updates the manifest of an older format in place.
Migration = Callable[[Manifest], None]


@runtime_checkable
class Serializable(Protocol):
    """`get_state` returns what inference needs, by name: JSON values, records, arrays, components and `Files`.

    The class method `from_state` takes the same names, with a directory for each `Files`.
    """

    def get_state(self) -> dict[str, Any]: ...


class Files(NamedTuple):
    """A subdirectory in a custom format, which `write` creates at the given path."""

    write: Callable[[Path], None]


def iter_components(component: Serializable) -> Iterator[Any]:
    """Yield `component` and all its nested components, depth first."""
    yield component
    for value in component.get_state().values():
        for member in value if isinstance(value, list) else [value]:
            if isinstance(member, Serializable):
                yield from iter_components(member)


def save_component(component: Serializable, directory: Path, classes: Mapping[str, SerializedClass]) -> None:
    """Write `component` to the new `directory`, under the serialized names in `classes`."""
    class_name = find_serialized_name(component, classes)
    serialized_class = classes[class_name]
    directory.mkdir()
    manifest: Manifest = {"class": class_name, "values": {}, "parts": {}, "files": []}
    arrays = {}
    for python_name, value in component.get_state().items():
        name = serialized_class.get_serialized_field(python_name)
        if isinstance(value, np.ndarray):
            arrays[name] = np.ascontiguousarray(value)
        elif isinstance(value, Files):
            value.write(directory / name)
            manifest["files"].append(name)
        elif isinstance(value, Serializable):
            save_component(value, directory / name, classes)
            manifest["parts"][name] = None
        elif isinstance(value, list) and value and isinstance(value[0], Serializable):
            for index, member in enumerate(value):
                save_component(member, directory / f"{name}-{index}", classes)
            manifest["parts"][name] = len(value)
        elif name in serialized_class.records and value is not None:
            record = serialized_class.records[name].serialize_record(value)
            manifest["values"][name] = {key: item for key, item in record.items() if item is not None}
        else:
            manifest["values"][name] = value
    if arrays:
        (directory / _ARRAYS_FILE).write_bytes(safetensors.save(arrays))
    (directory / _MANIFEST_FILE).write_text(json.dumps(manifest), encoding="utf-8")


def read_component(directory: Path, migrate: Migration | None = None) -> tuple[Manifest, dict[str, np.ndarray]]:
    """Return the manifest, updated by `migrate`, and the arrays in `directory`, without its nested components."""
    manifest = json.loads((directory / _MANIFEST_FILE).read_text(encoding="utf-8"))
    if migrate:
        migrate(manifest)
    return manifest, safetensors.load_file(directory / _ARRAYS_FILE) if (directory / _ARRAYS_FILE).exists() else {}


def load_component(directory: Path, classes: Mapping[str, SerializedClass], migrate: Migration | None = None) -> Any:
    """Return the component saved in `directory`. Only a class in `classes` is imported, whatever the manifest names.

    `migrate` is applied to the manifest of the component, and of each nested one.
    """
    manifest, arrays = read_component(directory, migrate)
    if not all(name.isidentifier() for name in (*manifest["parts"], *manifest["files"])):
        raise ValueError(f"{_MANIFEST_FILE} names a path outside the component's directory")
    serialized_class = classes[manifest["class"]]
    if serialized_class.requires_keras:
        require_unforked_runtime()
        start_quietly()
    state = {**manifest["values"], **{name: directory / name for name in manifest["files"]}}
    for name, record_class in serialized_class.records.items():
        if state[name] is not None:
            state[name] = record_class.import_class()(**record_class.rename_to_python(state[name]))
    state |= arrays
    for name, member_count in manifest["parts"].items():
        if member_count is None:
            state[name] = load_component(directory / name, classes, migrate)
        else:
            state[name] = [
                load_component(directory / f"{name}-{index}", classes, migrate) for index in range(member_count)
            ]
    return serialized_class.import_class().from_state(**serialized_class.rename_to_python(state))
