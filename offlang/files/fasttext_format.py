"""Reading fastText's supervised format: one comment per line, with labels such as `__label__toxic` among its words."""

import re
from collections.abc import Iterator

from offlang.files.source import Source
from offlang.files.table import Row, Table

_LABEL_PATTERN = re.compile(r"(?<!\S)__label__(\S+)\s?")
# A line with three tab-separated cells, or with a delimiter inside the label, is a row of a delimited table.
_LINE_PATTERN = re.compile(r"__label__[^\s,;]+( .*|\t[^\t]*)?|[^\t]* __label__[^\s,;]+")
_DETECTION_LINE_COUNT = 20


def is_fasttext(head: str) -> bool:
    """Return whether the start of a file, `head`, is in fastText's format."""
    lines = list(filter(None, map(str.strip, head.splitlines())))[:_DETECTION_LINE_COUNT]
    matches = [bool(_LINE_PATTERN.fullmatch(line)) for line in lines]
    # An unlabelled first line with a tab is the header of a table.
    return any(matches) and (matches[0] or ("\t" not in lines[0] and sum(matches) >= len(lines) / 2))


def read_fasttext(source: Source) -> Table:
    """Return `source` as a table of `text` and `label`. The label is a list on a line that has several."""

    def iter_rows() -> Iterator[Row]:
        for line_number, line in enumerate(source.iter_lines(), 1):
            if line.strip():
                labels = _LABEL_PATTERN.findall(line)
                yield line_number, [_LABEL_PATTERN.sub("", line).strip(), labels if labels[1:] else "".join(labels)]

    return Table(source.name, ["text", "label"], sum(1 for _ in iter_rows()), iter_rows)
