"""Training examples from the segments of the comments that were corrected to harmless."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offlang.identity.insertion import Example
from offlang.methods.segmentation import split_into_segments
from offlang.methods.segmented import SEGMENT_CHARACTERS
from offlang.model.training_set import TrainingSet

_MAX_SEGMENTS_PER_CORRECTION = 20


def create_correction_examples(examples: TrainingSet, positive: Sequence[Any]) -> list[Example]:
    """Return the segments of each correction whose label is not in `positive`, with half its repeat count.

    One high-scored segment flags a comment, so training on the whole comment does not suffice.
    """
    indices = [
        index
        for index in np.flatnonzero(examples.repeat_counts > 1).tolist()
        if positive and examples.labels[index] not in positive
    ]
    segment_lists = split_into_segments(
        [examples.texts[index] for index in indices], lambda parts: np.array(list(map(len, parts))) / SEGMENT_CHARACTERS
    )
    return [
        Example(segment, examples.labels[index])
        for index, segments in zip(indices, segment_lists, strict=True)
        if 1 < len(segments) <= _MAX_SEGMENTS_PER_CORRECTION
        for segment in segments * (examples.repeat_counts[index] // 2)
    ]
