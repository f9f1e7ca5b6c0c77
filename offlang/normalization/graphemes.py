"""Grapheme cluster segmentation in linear time."""

import regex

# At a regional indicator, `\X` counts all preceding ones, which is quadratic. The first alternative matches a flag.
GRAPHEME_PATTERN = regex.compile(r"\p{RI}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*+|\X")


def split_graphemes(text: str) -> list[str]:
    """Return the extended grapheme clusters of `text`."""
    return GRAPHEME_PATTERN.findall(text)
