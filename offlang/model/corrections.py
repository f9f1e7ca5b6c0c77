"""Corrections: examples whose labels override those of their earlier duplicates."""

from typing import Any

import numpy as np
import regex

from common.data.near_duplicates import Clusters

# Regularization would otherwise outweigh a single example that contradicts the rest of the data.
MAX_REPEAT_COUNT, MIN_REPEAT_COUNT = 10, 2
_EMOJI = regex.compile(r"\p{Extended_Pictographic}")


def apply_corrections(
    texts: list[str], labels: list[Any], key_ids: np.ndarray, clusters: Clusters, correction_count: int
) -> tuple[list[Any], list[int]]:
    """Give each example the label of the last correction with its key and its emoji, which can be the offence.

    A copy with another key, such as one with a typo, is relabelled only if it has a label that the correction
    replaced. Otherwise its edit may be the reason for its label, as with an inserted "not".

    Args:
        texts: The texts of the examples, of which the last `correction_count` are the corrections.
        labels: Their labels.
        key_ids: The index of each example's deduplication key.
        clusters: The clusters of the keys.
        correction_count: The number of corrections.

    Returns:
        The corrected labels, and the index of the last correction of each key.
    """
    if not correction_count:
        return labels, []
    keys = [(key_id, frozenset(_EMOJI.findall(text))) for key_id, text in zip(key_ids.tolist(), texts, strict=True)]
    first_index = len(labels) - correction_count
    sources = clusters.get_originals()[key_ids].tolist()
    key_to_index = {keys[index]: index for index in range(first_index, len(labels))}
    replacements = {
        (source, label): labels[key_to_index[key]]
        for key, source, label in zip(keys, sources, labels, strict=True)
        if key in key_to_index and label != labels[key_to_index[key]]
    }
    corrected_labels = [
        labels[key_to_index[key]] if key in key_to_index else replacements.get((source, label), label)
        for key, source, label in zip(keys, sources, labels, strict=True)
    ]
    return corrected_labels, sorted(key_to_index.values())


def compute_repeat_count(correction_count: int, example_count: int) -> int:
    """Return how many times each correction is trained on. Many corrections get fewer, to bound the training time."""
    return min(MAX_REPEAT_COUNT, max(MIN_REPEAT_COUNT, example_count // max(correction_count, 1)))
