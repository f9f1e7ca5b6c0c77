"""Reading JSON and JSON Lines, with selection of the array that holds the rows."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from common.errors import InputError
from offlang.files.columns import has_prose_field, has_text_field
from offlang.files.fields import MAX_DEPTH, MAX_NESTED_FIELDS, find_nested_keys, select_value
from offlang.files.hints import format_option
from offlang.files.json_scanner import JsonScanner
from offlang.files.source import Source
from offlang.files.table import MAX_COLUMNS, MISSING, FileOptions, Row, Table

_SAMPLE_ELEMENT_COUNT = 50
# In the dotted name of an array, selects every entry of an object.
_WILDCARD = "*"
_REPLY_KEYS = {"replies", "children", "comments"}

logger = logging.getLogger("offlang")
# Returns a new iterator of (line number, value) from the start of the file on each call.
RecordReader = Callable[[], Iterator[tuple[int, Any]]]


def read_json(source: Source, options: FileOptions, file_format: str) -> Table:
    """Return the records of `source`, whose `file_format` is `"json"` or `"jsonl"`, as a table.

    The records are the elements of `options.json_array`. By default, they are the top-level objects or array elements,
    unless those only wrap an array of comments.
    """
    is_json_lines = file_format == "jsonl" or _has_one_object_per_line(source)
    iter_records: RecordReader = (
        partial(_iter_line_records, source) if is_json_lines else partial(_iter_array, source, "")
    )
    if options.json_array is not None:
        array_name = options.json_array
    elif options.format == "jsonl":
        array_name = ""
    elif not is_json_lines and (document := _read_document_outline(source)) is not None:
        document = _convert_keyed_objects(document, options)
        array_name = _select_array(source.name, [document], options, is_document=True)
    else:
        array_name = _select_array(source.name, _read_records_sample(iter_records), options, is_document=False)
    if array_name:
        iter_records = partial(_iter_array, source, array_name)
        if not (elements := _read_records_sample(iter_records)):
            raise InputError(f"{source.name} has no array {array_name!r} with elements. Check --json-array.")
        logger.info("%s: the rows are the elements of %r.", source.name, array_name)
    else:
        elements = _read_records_sample(iter_records)
    _report_nested_replies(source.name, array_name, elements)
    return _build_table(source.name, iter_records)


def _read_records_sample(iter_records: RecordReader) -> list[Any]:
    return [record for _, record in islice(iter_records(), _SAMPLE_ELEMENT_COUNT)]


def _has_one_object_per_line(source: Source) -> bool:
    with suppress(ValueError, RecursionError):  # Includes the `InputError` for the single long line of a document.
        lines = list(islice(filter(str.strip, source.iter_lines()), 2))
        return len(lines) == 2 and isinstance(json.loads(lines[0]), dict)
    return False


def _iter_line_records(source: Source) -> Iterator[tuple[int, Any]]:
    for line_number, line in enumerate(source.iter_lines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise _build_line_error(source.name, line_number)
        yield line_number, record


def _build_line_error(name: str, line_number: int) -> InputError:
    return InputError(f'{name}, line {line_number}: expected one JSON object per line, such as {{"text": "hi"}}.')


def _iter_array(source: Source, array_name: str) -> Iterator[tuple[int, Any]]:
    """Yield the elements of every array at the dotted name `array_name`, which is empty for the top level."""

    def iter_matches(prefix: str, depth: int) -> Iterator[tuple[int, Any]]:
        character, is_match = scanner.peek_character(), prefix == target_prefix
        if character == "[" and depth <= 2 * MAX_DEPTH:
            for line_number in scanner.iter_elements():
                if is_match:
                    yield line_number, scanner.decode_value()
                elif target_prefix.startswith(prefix):
                    yield from iter_matches(prefix, depth + 1)
                else:
                    scanner.decode_value()
        elif is_match and not array_name:
            yield scanner.line_number, scanner.decode_value()
        elif character == "{" and depth <= 2 * MAX_DEPTH:
            wildcard_prefix = f"{prefix}{_WILDCARD}."
            for key in scanner.iter_keys():
                if target_prefix == wildcard_prefix:
                    yield scanner.line_number, _build_entry_record(key, scanner.decode_value())
                else:
                    has_wildcard = target_prefix.startswith(wildcard_prefix)
                    yield from iter_matches(wildcard_prefix if has_wildcard else f"{prefix}{key}.", depth + 1)
        else:
            scanner.decode_value()

    target_prefix = f"{array_name}." if array_name else ""
    with source.open_text() as file:
        scanner = JsonScanner(source.name, file)
        yield from iter_matches("", 0) if scanner.peek_character() else ()
        while scanner.peek_character():  # Concatenated values, such as the pages of an API response.
            for line_number, element in iter_matches("", 0):
                if not array_name and not isinstance(element, dict):  # An array per line is a row of cells.
                    raise _build_line_error(source.name, line_number)
                yield line_number, element


def _read_document_outline(source: Source) -> dict[str, Any] | None:
    """If `source` is a single object, return it with its arrays and objects truncated. Otherwise return `None`."""

    def read_outline(depth: int) -> Any:
        character = scanner.peek_character()
        if character == "[":
            elements = (scanner.decode_value() for _ in scanner.iter_elements())
            return [element for index, element in enumerate(elements) if index < _SAMPLE_ELEMENT_COUNT]
        if character == "{" and depth < MAX_DEPTH:
            members = ((key, read_outline(depth + 1)) for key in scanner.iter_keys())
            return dict(member for index, member in enumerate(members) if index < MAX_NESTED_FIELDS)
        return scanner.decode_value()

    with source.open_text() as file:
        scanner = JsonScanner(source.name, file)
        if scanner.peek_character() != "{":
            return None
        outline = read_outline(0)
        return None if scanner.peek_character() else outline


def _build_entry_record(key: str, value: Any) -> dict[str, Any]:
    """Return the row of an object's entry. Its first column is `key`, prefixed with `_` while `value` has that name."""
    record = value if isinstance(value, dict) else {} if value is None else {"text": value}
    key_column = "key"
    while key_column in record:
        key_column = f"_{key_column}"
    return {key_column: key, **record}


def _convert_keyed_objects(value: Any, options: FileOptions, depth: int = 0) -> Any:
    """Return `value` with each object of comments keyed by ID replaced by an array of its entries under `_WILDCARD`."""
    if not isinstance(value, dict) or depth >= MAX_DEPTH - 1:
        return value
    entries = [entry for entry in value.values() if entry is not None]
    # A nested object of strings may be one column of a data frame.
    entry_types = [{dict}] if depth else [{dict}, {str}]
    if set(map(type, entries)) in entry_types:
        records = [entry if isinstance(entry, dict) else {"": entry} for entry in entries]
        name_counts = Counter(name for record in records for name in record)
        shared_fields = [{name: record[name] for name in record if name_counts[name] > 1} for record in records]
        has_id_keys = options.text_column is None and all(any(map(str.isdecimal, key)) for key in value)
        if has_text_field(shared_fields, options) or (has_id_keys and has_prose_field(shared_fields)):
            return {_WILDCARD: [_build_entry_record(*item) for item in value.items()]}
    return {key: _convert_keyed_objects(member, options, depth + 1) for key, member in value.items()}


def _find_arrays(records: list[Any]) -> dict[str, list[Any]]:
    """Return the elements of each non-empty array in `records`, by dotted name."""
    return {
        ".".join(keys): elements
        for keys, is_array in find_nested_keys(records).items()
        if is_array and (elements := select_value(records, keys))
    }


def _get_outermost_names(names: list[str]) -> list[str]:
    return [name for name in names if not any(name.startswith(f"{other_name}.") for other_name in names)]


def _select_array(name: str, records: list[Any], options: FileOptions, is_document: bool) -> str:
    """Return the dotted name of the array of rows, or an empty string if `records` are the rows themselves."""
    records_have_text = has_text_field(records, options)
    if not is_document and (records_have_text or (options.text_column is None and has_prose_field(records))):
        return ""
    arrays = _find_arrays(records)
    candidates = _get_outermost_names([key for key, elements in arrays.items() if has_text_field(elements, options)])
    if not candidates and (records_have_text or not is_document):
        return ""
    if not candidates:
        candidates = _get_outermost_names([key for key, elements in arrays.items() if isinstance(elements[0], dict)])
    if not candidates and not arrays and not all(isinstance(value, dict) for value in records[0].values()):
        return ""
    if not candidates and len(arrays) == 1:
        candidates = list(arrays)
    if not candidates:
        raise InputError(
            f'{name}, line 1: expected an array of objects with one comment each, such as [{{"text": "hi"}}], and '
            'found none. In pandas, write it with to_json(orient="records").'
        )
    if len(candidates) == 1 and not records_have_text:
        return candidates[0]
    choices = [format_option("--json-array", candidate) for candidate in candidates[:10]]
    if records_have_text:
        choices.append(f"{format_option('--json-array', '')} for the top-level object")
    raise InputError(f"{name}: the array of rows is ambiguous. Select one: {', or '.join(choices)}.")


def _report_nested_replies(name: str, array_name: str, records: list[Any]) -> None:
    reply_names = [
        key
        for key, elements in _find_arrays(records).items()
        if _REPLY_KEYS.intersection(key.split(".")) and has_text_field(elements, FileOptions())
    ]
    for key in _get_outermost_names(reply_names):
        option = format_option("--json-array", f"{array_name}.{key}" if array_name else key)
        logger.warning("%s: the comments nested in %r are not rows. To read them instead, add %s.", name, key, option)


def _build_table(name: str, iter_records: RecordReader) -> Table:
    columns: dict[str, Any] = {}  # Used as an ordered set.
    row_count, previous_line_number, has_shared_lines = 0, 0, False
    for line_number, record in iter_records():
        row_count += 1
        has_shared_lines, previous_line_number = has_shared_lines or line_number == previous_line_number, line_number
        if not isinstance(record, dict | str):
            raise InputError(
                f"{name}, line {line_number}: element {row_count} must be an object or a string, such as "
                f'{{"text": "hi"}}. Received: {type(record).__name__}.'
            )
        columns |= dict.fromkeys(record if isinstance(record, dict) else ["text"])
        if len(columns) > MAX_COLUMNS:
            raise InputError(
                f"{name}, line {line_number}: expected at most {MAX_COLUMNS:,} distinct keys in the file, "
                f"found {len(columns):,}."
            )
    if not columns:
        raise InputError(f"{name} is empty.")

    def iter_rows() -> Iterator[Row]:
        for element_number, (line_number, record) in enumerate(iter_records(), 1):
            record = record if isinstance(record, dict) else {"text": record}
            yield element_number if has_shared_lines else line_number, [record.get(key, MISSING) for key in columns]

    location_unit = "element" if has_shared_lines else "line"
    return Table(name, list(columns), row_count, iter_rows, location_unit, may_contain_surrogates=True)
