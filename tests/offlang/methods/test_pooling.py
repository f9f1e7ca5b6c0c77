import numpy as np
import pytest
from scipy.special import expit, logit

from offlang.methods.pooling import LENGTH_EXPONENT, MAX_DILUTION, Pooling, SegmentScores

IS_POSITIVE = np.array([False, True])


def create_scores(*log_odds_per_text):
    probabilities = expit(np.concatenate(log_odds_per_text))
    counts = np.array(list(map(len, log_odds_per_text)))
    return SegmentScores(np.c_[1 - probabilities, probabilities], counts, np.zeros((len(counts), 2)))


def test_pool_matches_the_formula_and_keeps_single_segments():
    scores = create_scores([1.5], [2, -1, 0])
    pooled = scores.pool(IS_POSITIVE, Pooling(0.5))
    assert pooled[0].tolist() == scores.probabilities[0].tolist()
    expected = 0.5 * np.log(np.exp(np.array([2, -1, 0]) / 0.5).sum() / 3**LENGTH_EXPONENT)
    assert logit(pooled[1, 1]) == pytest.approx(expected, abs=1e-5)


def test_whole_text_decides_only_if_it_is_higher():
    scores = create_scores([0, 0], [3, 3])
    pooled = scores._replace(whole_probabilities=np.array([[0.3, 0.7]] * 2)).pool(IS_POSITIVE, Pooling(0.5))
    assert pooled.tolist() == [[0.3, 0.7], scores.pool(IS_POSITIVE, Pooling(0.5))[1].tolist()]


def test_offset_is_interpolated_and_never_exceeds_the_highest_segment():
    scores = create_scores(*([2] + [-9] * (count - 1) for count in (2, 4, 8, 16, 32)))
    plain = logit(scores.pool(IS_POSITIVE, Pooling(1))[:, 1])
    shifted = logit(scores.pool(IS_POSITIVE, Pooling(1, [4, 16], [0, 1]))[:, 1])
    assert shifted - plain == pytest.approx([0, 0, 0.5, 1, 1])
    assert logit(scores.pool(IS_POSITIVE, Pooling(1, [1], [50]))[:, 1]) == pytest.approx(2, abs=1e-5)


def test_dilution_stops_at_the_limit():
    scores = create_scores(*([5] + [-9] * (count - 1) for count in (10, MAX_DILUTION, 50 * MAX_DILUTION)))
    short, at_limit, beyond_limit = logit(scores.pool(IS_POSITIVE, Pooling(0.3))[:, 1])
    assert short > at_limit == pytest.approx(beyond_limit)


def test_highest_segment_divides_the_probability_among_classes():
    scores = SegmentScores(
        np.array([[0.9, 0.1, 0], [0.2, 0.2, 0.6], [1, 0, 0], [1, 0, 0]]), np.array([2, 2]), np.zeros((2, 3))
    )
    pooled = scores.pool(np.array([False, True, True]), Pooling(1))
    assert pooled.sum(axis=1) == pytest.approx(1)
    assert pooled[0, 2] / pooled[0, 1] == pytest.approx(3)
    assert pooled[1, 0] == pytest.approx(1)


def test_join_equals_the_scores_of_the_concatenated_segments():
    joined = create_scores([1], [2, 3], [4, 5, 6]).join(np.array([[2, 0], [1, 1]]))
    expected = create_scores([4, 5, 6, 1], [2, 3, 2, 3])
    assert joined.counts.tolist() == expected.counts.tolist()
    assert joined.probabilities.tolist() == expected.probabilities.tolist()
