import numpy as np
import pytest
from scipy import stats

from common import metrics
from experiments.reporting import seeds


def create_record(score, interval):
    return {"macro_f1": score, "macro_f1_interval": interval}


def test_compute_interval_returns_the_bootstrap_interval_of_a_single_seed():
    assert seeds.compute_interval([create_record(0.6, [0.55, 0.62])], "macro_f1") == (0.55, 0.62)


def test_compute_interval_is_not_narrowed_by_identical_seeds():
    assert seeds.compute_interval([create_record(0.6, [0.55, 0.62])] * 5, "macro_f1") == pytest.approx((0.55, 0.62))


def test_compute_interval_equals_the_t_interval_without_sampling_error():
    scores = [0.52, 0.55, 0.59, 0.56]
    interval = seeds.compute_interval([create_record(score, [score, score]) for score in scores], "macro_f1")
    assert interval == pytest.approx(tuple(stats.ttest_1samp(scores, 0).confidence_interval()))


def test_compute_interval_adds_both_margins_in_quadrature():
    records = [create_record(score, [score - 0.03, score + 0.04]) for score in (0.54, 0.55, 0.56)]
    # The seed margin is 4.3027 * 0.01 / sqrt(3) = 0.02484.
    assert seeds.compute_interval(records, "macro_f1") == pytest.approx((0.55 - 0.03895, 0.55 + 0.04709), abs=1e-5)


def test_compute_interval_clips_to_the_range_of_f1():
    assert seeds.compute_interval([create_record(0.3, [0.2, 0.4]), create_record(0.8, [0.7, 0.9])], "macro_f1") == (
        0,
        1,
    )


@pytest.mark.parametrize("seed_deviation", [0, 0.05])
def test_compute_interval_covers_the_true_mean_in_95_percent_of_simulations(seed_deviation):
    rng = np.random.default_rng(0)
    error_rate, comment_count, simulation_count, covered_count = 0.25, 400, 300, 0
    for _ in range(simulation_count):
        # With balanced classes and symmetric errors, the population macro F1 is 1 - error_rate.
        labels, difficulties = rng.integers(2, size=comment_count), rng.random(comment_count)
        records = []
        for seed_error_rate in rng.normal(error_rate, seed_deviation, size=3):
            is_shared = rng.random(comment_count) < 0.8
            is_wrong = np.where(is_shared, difficulties, rng.random(comment_count)) < seed_error_rate
            confusion = np.bincount(2 * labels + (labels ^ is_wrong), minlength=4).reshape(2, 2)
            interval = metrics.compute_bootstrap_interval(confusion, metrics.compute_macro_f1, sample_count=500)
            records.append(create_record(float(metrics.compute_macro_f1(confusion)), interval))
        low, high = seeds.compute_interval(records, "macro_f1")
        covered_count += low <= 1 - error_rate <= high
    assert covered_count / simulation_count >= 0.95
