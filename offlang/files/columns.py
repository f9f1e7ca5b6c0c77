"""Inference of a table's text column and label column."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from common.errors import InputError
from offlang.files.fields import Field, find_dotted_field, find_nested_keys, sample_fields, select_text
from offlang.files.hints import format_option
from offlang.files.label_cells import parse_labels, parse_score
from offlang.files.table import FileOptions, Table, format_cell
from offlang.model.labels import MAX_CLASSES, normalize_label

TEXT_COLUMN_NAMES = {"text", "texts", "comment", "comments", "comment_text", "tweet", "message", "body", "test_case"}
LABEL_COLUMN_NAMES = {"label", "labels", "label_gold"}
# The names in platform exports, in order of preference. They are used if no column has one of `TEXT_COLUMN_NAMES`.
PLATFORM_TEXT_NAMES = (
    "full_text",
    "textoriginal",
    "textdisplay",
    "content",
    "contents",
    "comment_content",
    "raw",
)
_LABEL_STUDIO_FIELD_NAMES = {"annotations.result.value.choices", "completions.result.value.choices"}
_NUMBER_PATTERN = re.compile(r"-?\d+([.,]\d+)?")
# A count such as 1.2K or "3 comments", a date, a Boolean or a URL.
_METADATA_PATTERN = re.compile(
    r"[-+]?\d[\d\s.,:/+TZ-]*+([km%]|comments?|replies)?|true|false|https?://\S+", re.IGNORECASE
)
# Parts of a column name that raise or lower its rank as the suggested text column.
_TEXT_NAME_PATTERN = re.compile(r"text|body|content|message|comment|tweet")
_AUXILIARY_NAME_PATTERN = re.compile(
    r"(subject|title|notes?|reason|author|name|signature)$|^(mod|moderator|admin|reviewer|annotator)_"
)
_NULL_SPELLINGS = {"", "-", "na", "n/a", "nan", "none", "null", "[]", "{}"}

logger = logging.getLogger("offlang")
# The values of each field in the first rows.
Samples = dict[Field, list[Any]]


def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, with its words joined by underscores."""
    return "_".join(name.casefold().split())


def get_header_names(options: FileOptions) -> set[str]:
    """Return the normalized column names that identify a header row, including those in `options`."""
    requested_names = [
        normalize_column_name(str(name)) for name in (options.text_column, options.label_column) if name is not None
    ]
    return {"id", *TEXT_COLUMN_NAMES, *LABEL_COLUMN_NAMES, *(name for name in requested_names if not name.isdecimal())}


def get_cell_pattern(cell: str) -> str:
    """Return `cell` case-folded and with each number replaced by 0, so `ml_17` and `ML_204` both give `ml_0`."""
    return _NUMBER_PATTERN.sub("0", cell.strip().casefold())


def get_cell_patterns(cells: Sequence[str]) -> set[str]:
    """Return the distinct patterns of `cells` if they are IDs, numbers or labels, and an empty set for free text."""
    return _find_categories([get_cell_pattern(cell) for cell in cells])


def has_text_field(records: Sequence[Any], options: FileOptions) -> bool:
    """Return whether the JSON `records` have `options.text_column`, or else a string with a recognized name."""
    if options.text_column is not None:
        name = str(options.text_column)
        if name.isdecimal():
            return has_text_field(records, FileOptions()) or has_prose_field(records)
        return normalize_column_name(name) in map(normalize_column_name, _collect_record_texts(records))
    names = (normalize_column_name(name.rpartition(".")[2]) for name in _collect_record_texts(records))
    return any(name in TEXT_COLUMN_NAMES or name in PLATFORM_TEXT_NAMES for name in names)


def has_prose_field(records: Sequence[Any]) -> bool:
    """Return whether the JSON `records` have a field of free text with several words, outside any array."""
    return any(map(_is_prose_column, _collect_record_texts(records).values()))


def find_text_field_names(record: dict[str, Any]) -> list[str]:
    """Return the dotted names of the fields of `record` that hold several words, or text under a text-like name."""
    return [
        name
        for name, cells in _collect_record_texts([record]).items()
        if _is_prose_column(cells)
        or (_is_text_column(cells) and _TEXT_NAME_PATTERN.search(name.rpartition(".")[2].casefold()))
    ]


def find_text_column(table: Table, options: FileOptions) -> Field:
    """Return the field of `table` that `options.text_column` names, or else the only plausible text field."""
    samples = sample_fields(table)
    if options.text_column is not None:
        return _resolve_column(table, samples, options.text_column, "--text-column")
    if options.label_column is not None:
        samples.pop(_resolve_column(table, samples, options.label_column, "--label-column"), None)
    texts = {field: _format_scalars(map(field.get_text, table.sample_cells)) for field in samples}
    text_fields = [field for field, cells in texts.items() if _is_text_column(cells)]
    unnamed_fields = [field for field in text_fields if not _has_name(field, {"id", *LABEL_COLUMN_NAMES})]
    free_text_fields = [field for field in unnamed_fields if not _is_id_or_label_column(texts[field])]

    if named_fields := _find_named_text_fields(text_fields, free_text_fields):
        competing_fields = [
            field
            for field in free_text_fields
            if field not in named_fields and _is_competing_column(named_fields[0], field, texts)
        ]
        candidates = named_fields + competing_fields
        return _require_single_column(table, candidates, "the text column", "--text-column", texts)
    # A recognized name on a column without text shows that the other columns are probably metadata too.
    rejected_fields = [field for field in texts if not field.keys and _has_name(field, TEXT_COLUMN_NAMES)]
    if len(rejected_fields) == 1 and not table.row_count:
        return rejected_fields[0]
    if len(rejected_fields) == 1 and _has_name(rejected_fields[0], {"text"}) and not free_text_fields:
        logger.warning("%s: column %r is mostly empty or numeric.", table.name, rejected_fields[0].name)
        return rejected_fields[0]
    if rejected_fields or not unnamed_fields:
        reason = f"column {rejected_fields[0].name!r} does not hold text" if rejected_fields else "no column holds text"
        raise InputError(
            f"{table.name}: {reason} in the first {len(table.sample_cells):,} rows. "
            f"{_format_selection_hint(free_text_fields or list(samples), '--text-column', texts)}"
        )
    # Without free text, the remaining column may hold labels, so it must be the only one.
    other_columns = [field for field in texts if not field.keys and not _has_name(field, {"id", *LABEL_COLUMN_NAMES})]
    candidates = free_text_fields or (unnamed_fields if unnamed_fields[0].keys else other_columns)
    return _require_single_column(table, candidates, "the text column", "--text-column", texts)


def find_label_column(table: Table, options: FileOptions, text_field: Field, classes: Collection[str] = ()) -> Field:
    """Find the label column.

    Args:
        table: The table to search.
        options: Parsing options. `label_column` overrides inference, and `label_threshold` prefers numbers.
        text_field: The text field, which is excluded.
        classes: A model's normalized labels. A column with only these values is preferred.

    Returns:
        The label field.
    """
    samples = sample_fields(table)
    if options.label_column is not None:
        if (label_field := _resolve_column(table, samples, options.label_column, "--label-column")) == text_field:
            raise InputError(
                f"{table.name}: --label-column must differ from the text column. Both are {text_field.name!r}."
            )
        return label_field
    labels_by_field = {
        field: labels
        for field, values in samples.items()
        if field != text_field and not _has_name(field, {"id"}) and (labels := _collect_labels(values))
    }
    named_columns = [
        field for field in samples if field != text_field and not field.keys and _has_name(field, LABEL_COLUMN_NAMES)
    ]
    if not labels_by_field and not any(any(map(format_cell, samples[field])) for field in named_columns):
        columns = _format_columns(samples)
        raise InputError(f"{table.name} has no labels: no non-empty column could contain them. Columns: {columns}.")
    if options.label_threshold is not None:
        plausible_fields = [field for field, labels in labels_by_field.items() if _is_score_column(labels)]
    else:
        plausible_fields = [field for field, labels in labels_by_field.items() if set(labels) <= set(classes)] or [
            field for field, labels in labels_by_field.items() if _find_categories(labels)
        ]
    plausible_columns = [field for field in plausible_fields if not field.keys]
    named_fields = [field for field in labels_by_field if _has_name(field, LABEL_COLUMN_NAMES)]
    annotation_fields = [field for field in labels_by_field if field.name in _LABEL_STUDIO_FIELD_NAMES]
    if any(not field.keys for field in named_fields):
        candidates = [field for field in named_fields if not field.keys]
    elif annotation_fields:
        candidates = annotation_fields + named_fields
    elif named_fields:  # A nested `label` may belong to something else, such as a named entity.
        candidates = named_fields + [field for field in plausible_columns if len(set(labels_by_field[field])) > 1]
    else:
        candidates = named_columns or plausible_columns or plausible_fields or list(labels_by_field)
    return _require_single_column(table, candidates, "the label column", "--label-column")


def _collect_record_texts(records: Sequence[Any]) -> dict[str, list[str]]:
    """Return by dotted name the values of each field of `records` that holds a string."""
    values = {".".join(keys): [select_text(record, keys) for record in records] for keys in find_nested_keys(records)}
    return {
        name: _format_scalars(cells) for name, cells in values.items() if any(isinstance(cell, str) for cell in cells)
    }


def _collect_labels(values: Iterable[Any]) -> list[str]:
    return [normalize_label(label) for value in values for label in parse_labels(value) or ()]


def _format_scalars(values: Iterable[Any]) -> list[str]:
    return ["" if isinstance(value, list | dict) else format_cell(value) for value in values]


def _find_named_text_fields(text_fields: list[Field], free_text_fields: list[Field]) -> list[Field]:
    """Return the least nested fields that have a recognized name."""
    for depth in sorted({len(field.keys) for field in text_fields}):
        name_groups = [(TEXT_COLUMN_NAMES, text_fields), *(({name}, free_text_fields) for name in PLATFORM_TEXT_NAMES)]
        for names, fields in name_groups:
            if matches := [field for field in fields if len(field.keys) == depth and _has_name(field, names)]:
                return matches
    return []


def _is_competing_column(named_field: Field, other_field: Field, texts: dict[Field, list[str]]) -> bool:
    """Whether the free text in `other_field` makes `named_field` ambiguous, despite its recognized name."""
    if len(other_field.keys) < len(named_field.keys):
        return _is_prose_column(texts[other_field])
    if len(other_field.keys) > len(named_field.keys) or not _has_name(named_field, {"comment", "comments"}):
        return False
    # These names also denote an annotator's notes, which are sparse or repetitive.
    cells = texts[named_field]
    are_notes = sum(not cell.strip() for cell in cells) > len(cells) / 2 or _is_id_or_label_column(cells)
    return are_notes and sum(map(len, texts[other_field])) > 2 * sum(map(len, cells))


def _score_text_field(field: Field, cells: Sequence[str]) -> tuple[bool, bool, int]:
    """Return a sort key that is greatest for the likeliest text field. A text-like name doubles the character count."""
    name = normalize_column_name(field.leaf_name)
    weight = 2 if _TEXT_NAME_PATTERN.search(name) else 1
    is_free_text = _is_text_column(cells) and not _is_id_or_label_column(cells)
    return is_free_text, not _AUXILIARY_NAME_PATTERN.search(name), weight * sum(map(len, cells))


def _is_text_column(cells: Sequence[str]) -> bool:
    """Whether `cells` have values, of which at least half are not counts, dates, Booleans or URLs."""
    values = [value for value in map(str.strip, cells) if value.casefold() not in _NULL_SPELLINGS]
    return bool(values) and sum(bool(_METADATA_PATTERN.fullmatch(value)) for value in values) <= len(values) / 2


def _is_prose_column(cells: Sequence[str]) -> bool:
    return _is_text_column(cells) and not _is_id_or_label_column(cells) and any(" " in cell for cell in cells)


def _is_score_column(labels: Sequence[str]) -> bool:
    return sum(parse_score(label) is not None for label in labels) > len(labels) / 2


def _find_categories(values: Sequence[str]) -> set[str]:
    """Return the distinct non-empty `values` if their cardinality is low, and otherwise an empty set."""
    non_empty_values = list(filter(None, values))
    categories = set(non_empty_values)
    return categories if len(categories) <= min(len(non_empty_values) / 2, MAX_CLASSES) else set()


def _is_id_or_label_column(cells: Sequence[str]) -> bool:
    """An ID is one word that contains a digit. A label is a repeated value of at most two words."""
    if all(len(cell.split()) == 1 and _NUMBER_PATTERN.search(cell) for cell in cells if cell.strip()):
        return True
    return bool(patterns := get_cell_patterns(cells)) and all(len(pattern.split()) <= 2 for pattern in patterns)


def _has_name(field: Field, names: Collection[str]) -> bool:
    return normalize_column_name(field.leaf_name) in names


def _resolve_column(table: Table, samples: Samples, requested_column: str | int, option: str) -> Field:
    """Match by exact name, then by normalized name, then as a 1-based index, then as a dotted name in any row."""
    if isinstance(requested_column, str):
        key = normalize_column_name(requested_column)
        exact_matches = [field for field in samples if field.name == requested_column]
        if matches := exact_matches or [field for field in samples if normalize_column_name(field.name) == key]:
            columns = [field for field in matches if not field.keys]
            return _require_single_column(table, columns or matches, f"the column name {requested_column!r}", option)
    if str(requested_column).isdecimal() and 0 <= (index := int(requested_column) - 1) < len(table.columns):
        return Field(table.columns[index], index)
    if field := find_dotted_field(table, str(requested_column)):
        return field
    raise InputError(
        f"{option} {requested_column}: {table.name} has no such column. Columns: {_format_columns(samples)}."
    )


def _require_single_column(
    table: Table, candidates: list[Field], description: str, option: str, texts: Samples | None = None
) -> Field:
    if len(candidates) == 1:
        return candidates[0]
    raise InputError(f"{table.name}: {description} is ambiguous. {_format_selection_hint(candidates, option, texts)}")


def _format_selection_hint(fields: Sequence[Field], option: str, texts: Samples | None) -> str:
    """List `fields`. The example is the likeliest text field according to `texts`, or else the first field."""
    if not fields:
        return f"Check {option} and --label-column."
    best_field = max(fields, key=lambda field: _score_text_field(field, texts[field])) if texts else fields[0]
    has_unique_name = best_field.name and [field.name for field in fields].count(best_field.name) == 1
    example = best_field.name if best_field.keys or has_unique_name else best_field.column_index + 1
    return f"Select one with {option}: {_format_columns(fields)}. For example, add {format_option(option, example)}."


def _format_columns(fields: Iterable[Field]) -> str:
    """List up to 30 `fields`: a column with its number, and a nested field by its dotted name."""
    names = [repr(field.name) if field.keys else f"{field.column_index + 1} {field.name[:40]!r}" for field in fields]
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
