"""Fields: the columns of a table, and the values nested in them, addressed by dotted name."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from offlang.files.table import MISSING, Table

# Limits of the search for nested fields. A field beyond them can still be selected by name.
MAX_DEPTH, MAX_NESTED_FIELDS = 8, 1000


class Field(NamedTuple):
    """The value at `keys` inside the column `column_index`, or without `keys` the column itself."""

    name: str
    column_index: int
    keys: tuple[str, ...] = ()

    @property
    def leaf_name(self) -> str:
        return self.keys[-1] if self.keys else self.name

    def get_value(self, cells: Sequence[Any]) -> Any:
        """Return the field's value in the row `cells`, or `MISSING`."""
        return select_value(cells[self.column_index], self.keys)

    def get_text(self, cells: Sequence[Any]) -> Any:
        """Return the field's value in the row `cells`, with rich text joined into one string."""
        return select_text({self.name: cells[self.column_index]}, (self.name, *self.keys))


def select_value(value: Any, keys: Iterable[str]) -> Any:
    """Return the part of `value` at `keys`, or `MISSING`.

    On a list, a decimal key is a 0-based index, and any other key selects from every element, giving one flat list.
    A scalar is its own element 0.
    """
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key, MISSING)
        elif key.isdecimal():
            elements = value if isinstance(value, list) else [value]
            value = elements[int(key)] if int(key) < len(elements) else MISSING
        elif isinstance(value, list):
            members = [element[key] for element in value if isinstance(element, dict) and key in element]
            value = [item for member in members for item in (member if isinstance(member, list) else [member])]
        else:
            return MISSING
    return value


def select_text(record: Any, keys: Sequence[str]) -> Any:
    """Return the part of `record` at `keys`, with rich text joined into one string.

    Rich text is a list of strings and at least one `{"type": ..., "text": ...}` object. A list without strings could
    also hold separate comments, so its key must start with `text`.
    """
    value = select_value(record, keys)
    if not isinstance(value, list) or not isinstance(select_value(record, keys[:-1]), dict):
        return value
    parts: list[Any] = [part.get("text") if isinstance(part, dict) and "type" in part else part for part in value]
    part_types = set(map(type, value))
    is_rich_text = dict in part_types and (str in part_types or keys[-1].casefold().startswith("text"))
    return "".join(parts) if is_rich_text and all(isinstance(part, str) for part in parts) else value


def find_nested_keys(values: Iterable[Any]) -> dict[tuple[str, ...], bool]:
    """Return the key paths in `values`, shortest first, and for each whether it leads to a list."""
    is_list_by_keys: dict[tuple[str, ...], bool] = {}
    queue: deque[tuple[tuple[str, ...], Any]] = deque(((), value) for value in values)
    while queue:
        keys, value = queue.popleft()
        if keys:
            if keys not in is_list_by_keys and len(is_list_by_keys) == MAX_NESTED_FIELDS:
                continue
            is_list_by_keys[keys] = is_list_by_keys.get(keys, False) or isinstance(value, list)
        if isinstance(value, dict | list) and len(keys) < MAX_DEPTH:
            for element in value if isinstance(value, list) else [value]:
                if isinstance(element, dict):
                    queue.extend(((*keys, key), member) for key, member in element.items())
    return is_list_by_keys


def sample_fields(table: Table) -> dict[Field, list[Any]]:
    """Return the values in the first rows of `table` by field: the columns, then the fields nested in them."""
    columns = {
        Field(name, index): [cells[index] for cells in table.sample_cells] for index, name in enumerate(table.columns)
    }
    nested_fields = {
        Field(".".join((column.name, *keys)), column.column_index, keys): [select_value(cell, keys) for cell in cells]
        for column, cells in columns.items()
        for keys in find_nested_keys(cell for cell in cells if isinstance(cell, dict | list))
    }
    return columns | nested_fields


def find_dotted_field(table: Table, dotted_name: str) -> Field | None:
    """Return the nested field `dotted_name` if any row of `table` has it."""
    for index, column_name in enumerate(table.columns):
        if dotted_name.startswith(f"{column_name}."):
            field = Field(dotted_name, index, tuple(dotted_name[len(column_name) + 1 :].split(".")))
            if any(field.get_value(cells) not in (MISSING, []) for _, cells in table.iter_rows()):
                return field
    return None
