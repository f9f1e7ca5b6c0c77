import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from common.metrics import (
    bootstrap_paired_difference,
    compute_bootstrap_interval,
    compute_macro_f1,
    compute_weighted_f1,
    find_f1_threshold,
)


@pytest.mark.parametrize(("metric", "average"), [(compute_macro_f1, "macro"), (compute_weighted_f1, "weighted")])
@pytest.mark.parametrize("predicted_class_count", [1, 3])
def test_f1_matches_scikit_learn(metric, average, predicted_class_count):
    rng = np.random.default_rng(0)
    targets, predictions = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.choice(predicted_class_count, 200)
    assert metric(confusion_matrix(targets, predictions)) == pytest.approx(
        f1_score(targets, predictions, average=average)
    )


def test_bootstrap_interval_matches_explicit_resampling():
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(4), [320, 8, 30, 42])
    scores = [compute_macro_f1(np.bincount(rng.choice(cells, 400)).reshape(2, 2)) for _ in range(4000)]
    interval = compute_bootstrap_interval(np.array([[320, 8], [30, 42]]), compute_macro_f1)
    assert interval == pytest.approx(np.percentile(scores, [2.5, 97.5]), abs=0.005)


def test_find_f1_threshold_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    targets = rng.random(200) < 0.1
    scores = (0.1 * targets + 0.3 * rng.random(200)).round(2)
    threshold, f1 = find_f1_threshold(targets, scores)
    assert f1 == pytest.approx(f1_score(targets, scores >= threshold, average="macro"))
    assert f1 == pytest.approx(
        max(f1_score(targets, scores >= candidate, average="macro") for candidate in set(scores))
    )


def test_find_f1_threshold_returns_one_half_for_constant_scores():
    assert find_f1_threshold(np.array([True, False, False]), np.full(3, 0.2)) == (0.5, 0.4)


def test_bootstrap_paired_difference_matches_explicit_resampling():
    rng = np.random.default_rng(0)
    targets = rng.integers(2, size=200)
    first, second = (np.where(rng.random((2, 200)) < error_rate, 1 - targets, targets) for error_rate in (0.1, 0.3))

    def compute_difference(indices):
        cells = [2 * targets[indices] + predictions[indices] for predictions in (*first, *second)]
        scores = [compute_macro_f1(np.bincount(model_cells).reshape(2, 2)) for model_cells in cells]
        return np.mean(scores[:2]) - np.mean(scores[2:])

    difference, *interval = bootstrap_paired_difference(targets, first, second, compute_macro_f1)
    expected_scores = [f1_score(targets, predictions, average="macro") for predictions in (*first, *second)]
    assert difference == pytest.approx(np.mean(expected_scores[:2]) - np.mean(expected_scores[2:]))
    differences = [compute_difference(rng.integers(200, size=200)) for _ in range(200)]
    assert interval == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=0.015)
    assert bootstrap_paired_difference(targets, first, first, compute_macro_f1) == (0, 0, 0)
