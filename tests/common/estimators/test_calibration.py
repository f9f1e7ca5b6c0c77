import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from common.estimators.calibration import Calibration
from common.estimators.decision import Threshold
from common.metrics import find_precision_threshold


@pytest.mark.parametrize(("class_count", "inverse_temperature"), [(2, 3.0), (2, 0.2), (4, 2.0)])
def test_calibration_corrects_overconfidence_and_underconfidence(class_count, inverse_temperature):
    rng = np.random.default_rng(0)
    true_probabilities = softmax(rng.normal(size=(20_000, class_count)), axis=1)
    targets = rng.multinomial(1, true_probabilities).argmax(axis=1)
    miscalibrated = softmax(inverse_temperature * np.log(true_probabilities) + np.arange(class_count), axis=1)
    assert np.abs(miscalibrated - true_probabilities).mean() > 0.1
    assert np.abs(Calibration.fit(targets, miscalibrated).apply(miscalibrated) - true_probabilities).mean() < 0.02


def test_calibration_is_not_overconfident_on_a_small_separable_sample():
    probabilities = np.array([[1.0, 0.0], [0.0, 1.0]] * 3)
    assert Calibration.fit(np.array([0, 1] * 3), probabilities).apply(probabilities).max() == pytest.approx(
        0.8, abs=0.01
    )


def test_find_precision_threshold_maximizes_recall_and_then_precision():
    is_positive, scores = np.array([0] * 20 + [1, 1, 0] + [1] * 12, bool), np.arange(35.0)
    lower_bound = pytest.approx(binomtest(14, 15).proportion_ci().low)
    assert find_precision_threshold(is_positive, scores, 0.65) == (19.5, 14 / 15, lower_bound)
    # The precision at 19.5 exceeds these targets, but its lower bound does not. No threshold supports 0.9.
    for target_precision in (0.7, 0.9):
        assert find_precision_threshold(is_positive, scores, target_precision) == (
            22.5,
            1,
            pytest.approx(0.025 ** (1 / 12)),
        )


@pytest.mark.parametrize("example_count", [300, 3000])
def test_met_target_precision_holds_in_the_population(example_count):
    rng, population_precisions = np.random.default_rng(0), []
    for _ in range(200):
        scores = rng.random(example_count)
        threshold = Threshold.fit(
            rng.random(example_count) < scores, np.c_[1 - scores, scores], [False, True], [True], 0.8
        )
        if threshold.metrics["met"]:
            population_precisions.append((1 + threshold.value) / 2)
    assert len(population_precisions) > 100
    assert np.mean(np.array(population_precisions) >= 0.8) >= 0.95


def test_threshold_sums_the_probabilities_of_the_positive_classes():
    threshold = Threshold(["hate", "none", "rude"], [0, 2], 0.5, {})
    assert threshold.decide_labels(np.array([[0.25, 0.45, 0.3], [0.4, 0.55, 0.05]])).tolist() == ["rude", "none"]


def test_calibration_prior_bounds_the_scales_on_a_small_sample():
    probabilities = np.array([[0.501, 0.499], [0.499, 0.501]] * 4)
    assert max(Calibration.fit(np.array([0, 1] * 4), probabilities).scales) < 2
