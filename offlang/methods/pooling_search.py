"""Selection of the pooling's temperature and offsets, on posts that are simulated from held-out texts."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from common.seeds import DEFAULT_SEED
from offlang.methods.pooling import LENGTH_EXPONENT, MAX_DILUTION, Pooling, SegmentScores

# These are multiples of the standard deviation of the segments' log-odds. A penalty is the difference between the
# log-odds of a post's only high segment and those of the post.
_MIN_TEMPERATURE, _MAX_TEMPERATURE = 0.005, 0.25
_PENALTIES = np.linspace(0.25, 5, 4095)
# The fractions of harmless texts above the two quantiles that give the scale of their upper tail.
_TAIL_FRACTIONS = np.array([0.02, 0.005])
# Texts up to this percentile of the segment counts have no offset.
_ORDINARY_LENGTH_PERCENTILE = 90
_JOINED_TEXT_COUNTS = (4, 20)
# A simulated post may have this multiple of the false positive rate of one text, plus this margin.
_FALSE_POSITIVE_FACTOR, _FALSE_POSITIVE_MARGIN = 1.3, 0.01
# This fraction of the offensive texts must be flagged after any amount of padding.
_MIN_PADDED_RECALL = 0.1
_MAX_SIMULATED_POSTS, _MAX_SIMULATED_SEGMENTS = 2000, 200_000


def create_initial_pooling(scores: SegmentScores, is_positive: np.ndarray, is_offensive: np.ndarray) -> Pooling:
    """Return a pooling with its temperature, and no offset.

    The temperature is at most the exponential scale of the highest harmless scores. That is small if the log-odds
    saturate, as a transformer's do, where a higher temperature would dilute even the maximum score below the threshold.

    Args:
        scores: The scores of held-out texts.
        is_positive: The mask of the positive classes.
        is_offensive: The mask of the texts with a positive label.
    """
    log_odds = scores.compute_log_odds(is_positive)
    quantiles = np.quantile(np.maximum.reduceat(log_odds, scores.starts)[~is_offensive], 1 - _TAIL_FRACTIONS)
    tail_scale, scale = np.ptp(quantiles) / np.ptp(np.log(_TAIL_FRACTIONS)), log_odds.std() or 1
    temperature = np.clip(tail_scale, _MIN_TEMPERATURE * scale, _MAX_TEMPERATURE * scale)
    return Pooling(float(temperature), [float(np.percentile(scores.counts, _ORDINARY_LENGTH_PERCENTILE))], [0.0])


def fit_offsets(
    pooling: Pooling,
    scores: SegmentScores,
    is_positive: np.ndarray,
    is_offensive: np.ndarray,
    compute_flags: Callable[[SegmentScores, Pooling], np.ndarray],
) -> Pooling:
    """Return `pooling` with offsets. A higher offset finds more insults in long posts, and flags more harmless ones.

    Posts of joined harmless texts get the highest offset within their limit on the false positive rate. The longest
    posts keep the last of those offsets, unless padding would then hide even the highest-scored offensive texts.

    Args:
        pooling: The result of `create_initial_pooling`.
        scores: The scores of held-out texts.
        is_positive: The mask of the positive classes.
        is_offensive: The mask of the texts with a positive label.
        compute_flags: Returns whether each text of some scores is predicted as positive under a pooling.
    """
    log_odds, generator = scores.compute_log_odds(is_positive), np.random.default_rng(DEFAULT_SEED)
    harmless_indices = np.flatnonzero(~is_offensive)

    def find_offsets_around(posts: SegmentScores, segment_count: float, flagged_fraction: float) -> list[float]:
        """Return two adjacent offsets: the lowest that flags over `flagged_fraction` of `posts`, and the next lower."""
        offsets = pooling.temperature * LENGTH_EXPONENT * np.log(segment_count) - (log_odds.std() or 1) * _PENALTIES
        create_pooling = partial(pooling.add_offset, segment_count)
        index = bisect_left(
            offsets[:-1],
            True,
            key=lambda offset: compute_flags(posts, create_pooling(offset)).mean() <= flagged_fraction,
        )
        return offsets[[max(index - 1, 0), index]].tolist()

    limit = _FALSE_POSITIVE_FACTOR * compute_flags(scores, pooling)[harmless_indices].mean() + _FALSE_POSITIVE_MARGIN
    for text_count in _JOINED_TEXT_COUNTS:
        post_count = _compute_post_count(len(harmless_indices), text_count * scores.counts[harmless_indices].mean())
        posts = scores.join(generator.choice(harmless_indices, (post_count, text_count)))
        if (segment_count := float(np.median(posts.counts))) > pooling.segment_counts[-1]:
            pooling = pooling.add_offset(segment_count, find_offsets_around(posts, segment_count, limit)[1])

    if pooling.segment_counts[-1] >= MAX_DILUTION:
        return pooling
    padding_index = np.maximum.reduceat(log_odds, scores.starts).argmin()
    offensive_indices = generator.permutation(np.flatnonzero(is_offensive))
    offensive_indices = offensive_indices[: _compute_post_count(len(offensive_indices), MAX_DILUTION)]
    padding_indices = np.full((len(offensive_indices), MAX_DILUTION // scores.counts[padding_index] + 1), padding_index)
    posts = scores.join(np.c_[offensive_indices, padding_indices])
    offset = find_offsets_around(posts, MAX_DILUTION, _MIN_PADDED_RECALL)[0]
    return pooling.add_offset(MAX_DILUTION, max(offset, pooling.offsets[-1]))


def _compute_post_count(text_count: int, segments_per_post: float) -> int:
    return min(_MAX_SIMULATED_POSTS, 5 * text_count, int(_MAX_SIMULATED_SEGMENTS / segments_per_post) + 1)
