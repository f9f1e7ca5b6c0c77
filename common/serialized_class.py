"""The mapping between the Python names of a class and the names under which it is written to disk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

_INDEX_SUFFIX = re.compile(r"_\d+$")


@dataclass(frozen=True)
class SerializedClass:
    """One row of a table of serialized names.

    Attributes:
        path: The import path of the class.
        field_names: The serialized name of every field. `weight` also covers `weight_0`, `weight_1` and so on.
        python_names: The Python name of each field whose serialized name differs from it, by serialized name.
        records: The class of each field that holds a dataclass or a named tuple, by serialized name.
        requires_keras: Whether importing the class imports Keras.
    """

    path: str
    field_names: tuple[str, ...]
    python_names: Mapping[str, str] = field(default_factory=dict)
    records: Mapping[str, "SerializedClass"] = field(default_factory=dict)
    requires_keras: bool = False

    def import_class(self) -> Any:
        """Import and return the class at `path`."""
        return resolve_name(self.path)

    def get_serialized_field(self, python_name: str) -> str:
        """Return the serialized name of `python_name`. An unlisted field raises, so renames keep the format."""
        stem = _INDEX_SUFFIX.sub("", python_name)
        for name in self.field_names:
            if self.python_names.get(name, name) == stem:
                return name + python_name.removeprefix(stem)
        raise LookupError(f"The field `{python_name}` of {self.path} has no serialized name.")

    def rename_to_python(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with each serialized key replaced by its Python name."""
        renamed = {}
        for name, value in values.items():
            stem = _INDEX_SUFFIX.sub("", name)
            renamed[self.python_names.get(stem, stem) + name.removeprefix(stem)] = value
        return renamed

    def serialize_record(self, record: Any) -> dict[str, Any]:
        """Return the fields of `record`, a dataclass or named tuple, by serialized name."""
        python_names = [item.name for item in fields(record)] if is_dataclass(record) else record._fields
        return {self.get_serialized_field(name): getattr(record, name) for name in python_names}


def find_serialized_name(instance: Any, classes: Mapping[str, SerializedClass]) -> str:
    """Return the key of the class of `instance` in `classes`, without importing any of the others."""
    path = f"{type(instance).__module__}.{type(instance).__qualname__}"
    for name, serialized_class in classes.items():
        if serialized_class.path == path:
            return name
    raise LookupError(f"The class {path} has no serialized name.")
