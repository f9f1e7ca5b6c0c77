"""Detection of a spreadsheet's summary rows, such as a total under a column of scores."""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from offlang.files.fields import Field
from offlang.files.label_cells import parse_score
from offlang.files.table import Table, format_cell

_MAX_SUMMARY_ROWS = 5
# With fewer non-zero scores, the last one may equal their sum by chance.
_MIN_SUMMED_SCORES = 5
_CAPTION_PATTERN = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|median)( scores?)? ?:?", re.IGNORECASE)

logger = logging.getLogger("offlang")


def exclude_summary_rows(
    table: Table, comments: Iterable[tuple[int, list[Any], str]], score_field: Field
) -> Iterator[tuple[int, list[Any], str]]:
    """Yield the `comments` of `table`, and log a warning instead for each summary row among the last rows.

    A summary row has a caption such as `Total` as its text, or in another cell if its text is blank. With any other
    text of at most two words, its value in `score_field` must be the sum of the scores above it.
    """
    score_sum, score_count = 0.0, 0
    for row_number, (line_number, cells, text) in enumerate(comments, 1):
        score = parse_score(format_cell(score_field.get_value(cells))) or 0.0
        if row_number > table.row_count - _MAX_SUMMARY_ROWS:
            captions = [text] if text.strip() else map(format_cell, cells)
            has_caption = any(_CAPTION_PATTERN.fullmatch(caption.strip()) for caption in captions)
            is_sum = score_count >= _MIN_SUMMED_SCORES and score != 0 and math.isclose(score, score_sum, rel_tol=1e-4)
            if has_caption or (is_sum and len(text.split()) <= 2):
                message = "%s: the row is excluded as a summary of column %r. Its text is %r."
                logger.warning(message, table.format_location(line_number), score_field.name[:80], text[:40])
                continue
        score_sum, score_count = score_sum + score, score_count + (score != 0)
        yield line_number, cells, text
