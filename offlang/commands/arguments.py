"""Arguments shared by several commands."""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import Any

from offlang.files.table import FORMAT_NAMES, FORMATS

FILE_HELP = f"{FORMAT_NAMES}; - reads standard input"
# Each takes one or more labels, and accumulates when it is repeated.
_LABEL_OPTIONS = ("--rename", "--drop-label", "--positive")


class _StoreOnce(Action):
    """Stores a value, and refuses a second one, which would silently replace the first."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, option: str | None = None) -> None:
        if (previous_value := getattr(namespace, self.dest)) not in (None, value):
            raise ArgumentError(self, f"only one column is supported. Received: {previous_value!r} and {value!r}")
        setattr(namespace, self.dest, value)


def attach_label_values(arguments: Sequence[str]) -> list[str]:
    """Return `arguments` with each label as `--option=LABEL`, since argparse takes `-1=0` or `-x` for an option."""
    result: list[str] = []
    label_option = None
    for index, argument in enumerate(arguments):
        if argument == "--":
            return [*result, *arguments[index:]]
        if argument.startswith("--") or argument == "-h":
            label_option = argument if argument in _LABEL_OPTIONS else None
        elif label_option:
            if result[-1] == label_option:
                result.pop()
            argument = f"{label_option}={argument}"
        result.append(argument)
    return result


def add_model_argument(parser: ArgumentParser) -> None:
    """Add the positional `MODEL` argument to `parser`."""
    parser.add_argument("model", metavar="MODEL", help="a model directory written by `offlang train`")


def add_json_option(parser: ArgumentParser) -> None:
    """Add `--json` to `parser`."""
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON instead of tables")


def add_file_options(parser: ArgumentParser, has_labels: bool = True) -> None:
    """Add the options of `FileOptions` to `parser`. `has_labels` adds those that convert or skip labels."""
    group = parser.add_argument_group("file parsing options")
    for name in ("text", "label"):
        help_text = f"the {name} column, by name, 1-based index or dotted name of a nested field"
        group.add_argument(f"--{name}-column", action=_StoreOnce, metavar="C", help=help_text)
    if has_labels:
        group.add_argument(
            "--rename", nargs="+", action="extend", type=_parse_rename, metavar="OLD=NEW", help="map label OLD to NEW"
        )
        group.add_argument(
            "--drop-label", nargs="+", action="extend", metavar="LABEL", help="drop the rows with these labels"
        )
        group.add_argument(
            "--label-threshold", type=float, metavar="T", help="convert scores to labels: 1 from T upwards, 0 below"
        )
        group.add_argument("--skip-unlabelled", action="store_true", help="skip rows with a missing or unknown label")
    group.add_argument("--format", choices=FORMATS, help="text is one comment per line")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="such as utf-16 or cp1252 (default: utf-8)")
    group.add_argument("--delimiter", metavar="CHARACTER", help="one character, or the word tab")
    group.add_argument("--quoting", choices=["on", "off"], help="off keeps every quotation mark as text")
    group.add_argument("--header", action=BooleanOptionalAction, help="whether the first row is a header")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of an xlsx workbook, by name or 1-based index")
    group.add_argument("--json-array", metavar="NAME", help="the array of rows in a JSON file, by dotted name")


def _parse_rename(text: str) -> tuple[str, str]:
    old_label, separator, new_label = text.rpartition("=")
    if not separator or not new_label.strip():
        raise ArgumentTypeError(f"expected OLD=NEW, such as HOF=OFF. Received: {text}")
    return old_label, new_label
