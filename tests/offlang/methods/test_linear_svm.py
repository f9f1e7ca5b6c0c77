import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from offlang.methods import linear_svm
from offlang.methods.linear_svm import fit_linear_svm


def create_problem(class_count):
    """Return features and unbalanced, sorted targets."""
    generator = np.random.default_rng(0)
    targets = np.repeat(np.arange(class_count), 40 * np.arange(1, class_count + 1))
    features = generator.random((len(targets), 60)) * (generator.random((len(targets), 60)) < 0.1)
    features[np.arange(len(targets)), targets] += generator.random(len(targets))
    return sparse.csr_array(features.astype(np.float32)), targets


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("cost", [0.05, 0.5, 5])
def test_fit_linear_svm_converges_to_liblinear_solution(class_count, cost, monkeypatch):
    monkeypatch.setattr(linear_svm, "_TOLERANCE", 1e-4)
    features, targets = create_problem(class_count)
    expected = LinearSVC(C=cost, class_weight="balanced", tol=1e-6).fit(features, targets)
    weights, biases = fit_linear_svm(features, targets, cost, seed=0)
    np.testing.assert_allclose(weights, expected.coef_.T, atol=1e-3)
    np.testing.assert_allclose(biases, expected.intercept_, atol=1e-3)


def test_fit_linear_svm_is_deterministic_for_a_seed():
    first, second, other = (fit_linear_svm(*create_problem(2), 0.5, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


def test_compile_function_works_without_a_writable_cache(monkeypatch):
    def add_one(value):
        return value + 1

    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(RuntimeError):
        numba.njit(add_one, cache=True)
    assert linear_svm._compile_function(add_one)(1.0) == 2
