"""A linear SVM, solved by dual coordinate descent (Hsieh et al., 2008).

The objective is that of scikit-learn's `LinearSVC(class_weight="balanced")`, which needs two float64 copies of the
features. This solver reads float32 features in place. Only training imports it, because numba is slow to import.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from scipy import sparse

# The solver stops after an epoch in which no projected gradient exceeds this magnitude.
_TOLERANCE = 0.05
_MAX_EPOCH_COUNT = 1000


def fit_linear_svm(
    features: sparse.csr_array, targets: np.ndarray, cost: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize the L2-regularized squared hinge loss with balanced class weights, one class against the rest.

    Args:
        features: The float32 (rows, features) matrix. The indices within a row need not be sorted.
        targets: The class index of each row. Every class must occur.
        cost: The inverse regularization strength, `C`.
        seed: The random seed of the order of the updates.

    Returns:
        The (features, outputs) weights and the (outputs,) biases. With 2 classes, the only output is for class 1.
    """
    class_counts = np.bincount(targets)
    costs = cost * len(targets) / (len(class_counts) * class_counts[targets])
    # As in liblinear, "the rest" has no class weight if it consists of several classes.
    problems = (
        [(targets == 1, costs)]
        if len(class_counts) == 2
        else ((targets == index, np.where(targets == index, costs, cost)) for index in range(len(class_counts)))
    )
    solutions = [_fit_binary_svm(features, is_positive, row_costs, seed) for is_positive, row_costs in problems]
    coefficients = np.stack(solutions, axis=1)
    return coefficients[:-1], coefficients[-1].astype(float)


def _fit_binary_svm(features: sparse.csr_array, is_positive: np.ndarray, costs: np.ndarray, seed: int) -> np.ndarray:
    """Return the weights followed by the bias, for one cost per row."""
    # With unsigned indices, numba omits its check for negative ones.
    arrays = features.indptr, features.indices.astype(np.int32, copy=False).view(np.uint32), features.data
    signs, diagonals, alphas = np.where(is_positive, 1.0, -1.0), 0.5 / costs, np.zeros(len(costs))
    coefficients, generator = np.zeros(features.shape[1] + 1, np.float32), np.random.default_rng(seed)
    for _ in range(_MAX_EPOCH_COUNT):
        rows = generator.permutation(len(costs))
        if _update_rows(rows, arrays, signs, diagonals, alphas, coefficients) <= _TOLERANCE:
            break
    return coefficients


def _compile_function(function: Callable[..., float]) -> Any:
    """Return `function` compiled by numba, with a disk cache if the package or the user's cache is writable."""
    try:
        return numba.njit(function, fastmath=True, cache=True)
    except RuntimeError:
        return numba.njit(function, fastmath=True)


@_compile_function
def _update_rows(
    rows: np.ndarray,
    features: tuple[np.ndarray, np.ndarray, np.ndarray],
    signs: np.ndarray,
    diagonals: np.ndarray,
    alphas: np.ndarray,
    coefficients: np.ndarray,
) -> float:
    """Minimize over the dual variable of each of `rows` in turn, and return the largest projected gradient.

    `features` has the arrays of a CSR matrix. `alphas`, the dual variables, and `coefficients` are updated in place.
    """
    row_offsets, all_columns, all_values = features
    max_gradient = 0.0
    for row in rows:
        start, end = row_offsets[row], row_offsets[row + 1]
        columns, values = all_columns[start:end], all_values[start:end]
        margin, squared_norm = coefficients[-1], np.float32(1)  # The bias is the weight of a constant feature.
        for index in range(len(values)):
            margin += coefficients[columns[index]] * values[index]
            squared_norm += values[index] * values[index]
        gradient = signs[row] * margin - 1 + diagonals[row] * alphas[row]
        step = max(-gradient / (squared_norm + diagonals[row]), -alphas[row])
        if step != 0:
            max_gradient = max(max_gradient, abs(gradient))
            alphas[row] += step
            signed_step = np.float32(step * signs[row])
            coefficients[-1] += signed_step
            for index in range(len(values)):
                coefficients[columns[index]] += signed_step * values[index]
    return max_gradient
