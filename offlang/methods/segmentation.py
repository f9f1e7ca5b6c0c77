"""Splitting of texts into segments: sentences, of which long ones are split further."""

import math
from collections.abc import Callable, Iterable
from itertools import chain, pairwise

import numpy as np
import regex

# The parts of a long sentence are this fraction of the limit on average, since they end at word boundaries.
_PART_LENGTH_RATIO = 0.87
# A full stop after an initial, or after a short capitalized word such as Mr or Dr, does not end a sentence.
_SENTENCE_END = regex.compile(
    r"""
    \p{STerm} (?<!\b(?:\p{L}|\p{Lu}\p{Ll}{1,2})\.) ["'\p{Pf}\p{Pe}]{0,3}+ \K \s++
    | [\p{STerm}--\p{ASCII}] \K (?=\p{L})
    """,
    regex.VERBOSE | regex.VERSION1,
)
_CLAUSE_END = regex.compile(r"[,;:\u060c\u061b]\K\s++")
# A run of handles often starts a comment, or addresses a new part of it.
_SPACE_BEFORE_HANDLES = regex.compile(r"\s(?<=\S\s)\s*+(?=@)(?<!@\w{1,30}\s+)")
_WORD_BOUNDARY = r"(?V1)\s|(?<=[\p{Term}--\p{ASCII}])\p{L}"
_NEXT_WORD_BOUNDARY, _LAST_WORD_BOUNDARY = regex.compile(_WORD_BOUNDARY), regex.compile(f"(?r){_WORD_BOUNDARY}")
_BASE_CHARACTER = regex.compile(r"\P{M}")


def split_into_segments(texts: list[str], compute_length_ratios: Callable[[list[str]], np.ndarray]) -> list[list[str]]:
    """Return the segments of each of `texts`: substrings, in order, that do not overlap.

    Args:
        texts: The texts.
        compute_length_ratios: Returns each string's length divided by the limit. A sentence above 1 is split. One at
            0 has nothing that the classifier reads, and is omitted.
    """
    sentence_lists = list(map(split_into_sentences, texts))
    replacements = _find_replacements(sentence_lists, compute_length_ratios)
    return [_replace_segments(sentences, replacements) for sentences in sentence_lists]


def split_into_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, stripped of whitespace. A line break always ends a sentence."""
    parts = [part for line in text.splitlines() for part in _SENTENCE_END.split(line, concurrent=False)]
    return list(filter(None, map(str.strip, parts)))


def _find_replacements(
    segment_lists: Iterable[list[str]], compute_length_ratios: Callable[[list[str]], np.ndarray]
) -> dict[str, list[str]]:
    """Return the final parts of each segment in `segment_lists` that is split or omitted."""
    rounds: list[dict[str, list[str]]] = []
    while segments := list(dict.fromkeys(chain.from_iterable(segment_lists))):
        splits = {
            segment: _split_long_segment(segment, ratio) if ratio else []
            for segment, ratio in zip(segments, compute_length_ratios(segments).tolist(), strict=True)
            if not ratio or (ratio > 1 and len(segment) > 1)
        }
        rounds.append(splits)
        segment_lists = splits.values()
    replacements: dict[str, list[str]] = {}
    for splits in reversed(rounds):
        replacements = {segment: _replace_segments(parts, replacements) for segment, parts in splits.items()}
    return replacements


def _replace_segments(segments: list[str], replacements: dict[str, list[str]]) -> list[str]:
    if replacements.keys().isdisjoint(segments):
        return segments
    return [part for segment in segments for part in replacements.get(segment, (segment,))]


def _split_long_segment(text: str, length_ratio: float) -> list[str]:
    """Split the stripped `text` into its clauses or, if it has only one, into parts that are within the limit."""
    clauses = _CLAUSE_END.split(text, concurrent=False)
    if "@" in text:
        clauses = [part for clause in clauses for part in _SPACE_BEFORE_HANDLES.split(clause, concurrent=False)]
    return clauses if len(clauses) > 1 else _split_evenly(text, math.ceil(length_ratio / _PART_LENGTH_RATIO))


def _split_evenly(text: str, part_count: int) -> list[str]:
    """Split the stripped `text` into 2 to `part_count` parts: between words if possible, and never before a mark."""
    targets = range(step := max(len(text) // part_count, 1), len(text) - step // 2, step)
    offsets = _find_offsets(_NEXT_WORD_BOUNDARY, text, targets)
    if not offsets and (last_boundary := _LAST_WORD_BOUNDARY.search(text)):
        offsets = [last_boundary.start()]
    offsets = offsets or _find_offsets(_BASE_CHARACTER, text, targets) or list(targets)
    return [part for start, end in pairwise([0, *offsets, len(text)]) if (part := text[start:end].strip())]


def _find_offsets(pattern: regex.Pattern[str], text: str, targets: range) -> list[int]:
    """Return the distinct offsets of the first match of `pattern` from each of `targets`, in one pass over `text`."""
    offsets: list[int] = []
    for target in targets:
        if not offsets or target > offsets[-1]:
            if not (match := pattern.search(text, target, concurrent=False)):
                break
            offsets.append(match.start())
    return offsets
