"""Hyperparameter overrides from `--set NAME=VALUE`."""

from argparse import ArgumentTypeError
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, TypeVar, get_args

from common.errors import InputError
from offlang.model.serialized_names import get_settings_class

Settings = TypeVar("Settings", bound=Any)


def parse_assignment(text: str) -> tuple[str, str]:
    """Return the name and the value in `text`, which is `NAME=VALUE`."""
    name, _, value = (token.strip() for token in text.partition("="))
    if not name or not value:
        raise ArgumentTypeError(f"expected NAME=VALUE, such as epochs=2. Received: {text}")
    return name, value


class Overrides:
    """The `--set` values, which a method or an experiment plan applies to each of its settings dataclasses.

    A setting is named `group.field`. The unqualified name `field` applies to all `shared` groups.

    Args:
        assignments: (name, value) pairs, with unparsed values.
    """

    def __init__(self, assignments: Iterable[tuple[str, str]]) -> None:
        self.values = dict(assignments)
        self.names_by_group: dict[str, set[str]] = {}

    def apply(self, group: str, settings: Settings, changes: dict[str, Any], shared: bool = True) -> Settings:
        """Apply the overrides of one group, and register its setting names.

        Args:
            group: The prefix of the setting names.
            settings: A dataclass instance with the default values.
            changes: Receives each value that differs from its default, by qualified name.
            shared: Whether unqualified names apply to this group.

        Returns:
            `settings` with the overridden values.
        """
        settings_class = get_settings_class(settings)
        for field in fields(settings):
            field_name = settings_class.get_serialized_field(field.name)
            names = [f"{group}.{field_name}", field_name] if shared else [f"{group}.{field_name}"]
            self.names_by_group.setdefault(group, set()).update(names)
            if name := next((name for name in names if name in self.values), None):
                try:
                    value = _parse_value(self.values[name], field.type)
                    if value != getattr(settings, field.name):
                        settings, changes[names[0]] = replace(settings, **{field.name: value}), value
                except InputError as error:
                    raise InputError(f"--set {name}={self.values[name]}: {error}") from error
        return settings

    def require_all_known(self) -> None:
        """Raise an `InputError` if an override matches no setting of the groups passed to `apply`."""
        for name in self.values:
            if not any(name in names for names in self.names_by_group.values()):
                lines = [
                    ", ".join(sorted(setting for setting in names if "." in setting))
                    for names in self.names_by_group.values()
                ]
                raise InputError("\n  ".join([f"--set {name}: there is no such setting. Valid names are:", *lines]))


def _parse_value(text: str, annotation: Any) -> Any:
    value_type, *none_type = get_args(annotation) or (annotation,)
    if none_type and text.lower() == "none":
        return None
    if value_type is bool:
        if text.lower() not in ("true", "false"):
            raise InputError("the value must be true or false.")
        return text.lower() == "true"
    try:
        return value_type(text)
    except ValueError as error:
        raise InputError(f"the value must be {'an integer' if value_type is int else 'a number'}.") from error
