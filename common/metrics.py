"""F1 scores, their confidence intervals, and decision threshold selection.

A metric is a function of a confusion matrix of shape (..., true class, predicted class). Leading axes are
preserved, so one call evaluates every bootstrap sample or every threshold.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

Metric = Callable[[np.ndarray], np.ndarray]

PRECISION_CONFIDENCE_LEVEL = 0.95


def compute_precision(confusion: np.ndarray) -> np.ndarray:
    """Return the precision of each class of `confusion`, which is 0 for a class that is never predicted."""
    return np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(confusion.sum(-2), 1)


def compute_recall(confusion: np.ndarray) -> np.ndarray:
    """Return the recall of each class of `confusion`, which is 0 for a class without support."""
    return compute_precision(np.swapaxes(confusion, -2, -1))


def compute_class_f1(confusion: np.ndarray) -> np.ndarray:
    """Return the F1 score of each class of `confusion`."""
    true_positives = np.diagonal(confusion, axis1=-2, axis2=-1)
    return 2 * true_positives / np.maximum(confusion.sum(-1) + confusion.sum(-2), 1)


def compute_macro_f1(confusion: np.ndarray) -> np.ndarray:
    """Return the unweighted mean of the per-class F1 scores of `confusion`."""
    return compute_class_f1(confusion).mean(-1)


def compute_weighted_f1(confusion: np.ndarray) -> np.ndarray:
    """Return the support-weighted mean of the per-class F1 scores of `confusion`."""
    support = confusion.sum(-1)
    return (compute_class_f1(confusion) * support).sum(-1) / support.sum(-1)


METRICS: dict[str, Metric] = {"macro_f1": compute_macro_f1, "weighted_f1": compute_weighted_f1}


def compute_majority_confusion(confusion: np.ndarray) -> np.ndarray:
    """Return the confusion matrix of always predicting the majority class of the examples in `confusion`."""
    support = confusion.sum(-1)
    return np.outer(support, np.arange(len(support)) == support.argmax())


def draw_bootstrap_counts(cell_counts: np.ndarray, sample_count: int, seed: int = 0) -> np.ndarray:
    """Resample examples with replacement, as counts per cell.

    Args:
        cell_counts: The number of examples in each cell. Examples within a cell are interchangeable.
        sample_count: The number of bootstrap samples.
        seed: The seed of the random generator.

    Returns:
        Counts of shape (sample_count, cells).
    """
    example_count = cell_counts.sum()
    return np.random.default_rng(seed).multinomial(example_count, cell_counts / example_count, size=sample_count)


def compute_percentile_interval(bootstrap_values: np.ndarray) -> tuple[float, float]:
    """Return the 95% confidence interval of a statistic from `bootstrap_values`, its value on each sample."""
    low, high = np.percentile(bootstrap_values, [2.5, 97.5])
    return float(low), float(high)


def compute_bootstrap_interval(
    confusion: np.ndarray, metric: Metric, sample_count: int = 10_000
) -> tuple[float, float]:
    """Return the 95% confidence interval of `metric` on `confusion`, from `sample_count` bootstrap samples."""
    counts = draw_bootstrap_counts(confusion.ravel(), sample_count)
    return compute_percentile_interval(metric(counts.reshape(sample_count, *confusion.shape)))


def score_predictions(true_labels: Sequence[Any], predictions: Sequence[Any], labels: Sequence[Any]) -> dict[str, Any]:
    """Evaluate `predictions` against `true_labels`.

    Returns:
        The example count `n`, `labels`, the `confusion` matrix in the order of `labels`, and `macro_f1` and
        `weighted_f1`, each with a 95% bootstrap confidence interval.
    """
    pair_counts = Counter(zip(true_labels, predictions, strict=True))
    confusion = np.array([[pair_counts[true, predicted] for predicted in labels] for true in labels])
    scores: dict[str, Any] = {"n": len(true_labels), "labels": list(labels), "confusion": confusion.tolist()}
    for name, metric in {"macro_f1": compute_macro_f1, "weighted_f1": compute_weighted_f1}.items():
        scores[name] = float(metric(confusion))
        scores[f"{name}_interval"] = list(compute_bootstrap_interval(confusion, metric))
    return scores


def bootstrap_paired_difference(
    targets: np.ndarray,
    first_predictions: np.ndarray,
    second_predictions: np.ndarray,
    metric: Metric,
    sample_count: int = 10_000,
) -> tuple[float, float, float]:
    """Compare two groups of models with a paired bootstrap: every model is evaluated on the same samples.

    Args:
        targets: The true class indices, of shape (examples,).
        first_predictions: The predicted class indices of the first group, of shape (models, examples).
        second_predictions: The same for the second group.
        metric: A function of confusion matrices.
        sample_count: The number of bootstrap samples.

    Returns:
        The first group's mean `metric` minus the second's, and the bounds of its 95% confidence interval.
    """
    # Examples with the same target and predictions are interchangeable, so each such pattern is drawn as a count.
    patterns, counts = np.unique(
        np.vstack([targets, first_predictions, second_predictions]), axis=1, return_counts=True
    )
    resampled_counts = np.vstack([counts, draw_bootstrap_counts(counts, sample_count)])
    one_hot = np.eye(patterns.max() + 1)[patterns]  # (1 + models, patterns, classes)
    pattern_confusions = np.einsum("kt,mkp->kmtp", one_hot[0], one_hot[1:])
    scores = metric(np.tensordot(resampled_counts, pattern_confusions, axes=1))  # (1 + sample_count, models)
    differences = scores[:, : len(first_predictions)].mean(1) - scores[:, len(first_predictions) :].mean(1)
    return float(differences[0]), *compute_percentile_interval(differences[1:])


def find_f1_threshold(is_positive: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Return the threshold that maximizes the macro F1 of `scores >= threshold`, and that F1.

    `is_positive` holds booleans, or each example's probability of being positive to maximize the expected F1.
    """
    thresholds, confusions = _compute_threshold_confusions(is_positive, scores)
    f1 = compute_macro_f1(confusions)
    return float(thresholds[f1.argmax()]), float(f1.max())


def compute_precision_lower_bound(confusion: np.ndarray) -> np.ndarray:
    """Return the lower bound of the Clopper-Pearson interval of class 1's precision in the binary `confusion`."""
    false_positives, true_positives = confusion[..., 0, 1], confusion[..., 1, 1]
    return np.where(
        true_positives, betaincinv(true_positives, false_positives + 1, (1 - PRECISION_CONFIDENCE_LEVEL) / 2), 0
    )


def find_precision_threshold(
    is_positive: np.ndarray, scores: np.ndarray, target_precision: float
) -> tuple[float, float, float]:
    """Return the threshold on `scores` with the highest recall at a lower confidence bound of `target_precision`.

    `is_positive` holds the true binary labels. If no threshold reaches the target, the lower bound is maximized.

    Returns:
        The threshold, its precision, and the lower bound of that precision at `PRECISION_CONFIDENCE_LEVEL`.
    """
    thresholds, confusions = _compute_threshold_confusions(is_positive, scores)
    precisions, lower_bounds = compute_precision(confusions)[:, 1], compute_precision_lower_bound(confusions)
    best_index = np.lexsort((precisions, confusions[:, 1, 1], np.minimum(lower_bounds, target_precision)))[-1]
    return float(thresholds[best_index]), float(precisions[best_index]), float(lower_bounds[best_index])


def _compute_threshold_confusions(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the midpoints between consecutive unique `scores`, and the confusion matrix at each."""
    unique_scores = np.unique(scores).astype(np.float64)
    thresholds = (unique_scores[:-1] + unique_scores[1:]) / 2 if len(unique_scores) > 1 else np.array([0.5])
    order = np.argsort(scores)
    split_indices, confusion_rows = np.searchsorted(scores[order], thresholds), []
    for class_weights in (1 - is_positive[order], is_positive[order]):
        cumulative_counts = np.r_[0, np.cumsum(class_weights)]
        counts_below = cumulative_counts[split_indices]
        confusion_rows.append(np.stack([counts_below, cumulative_counts[-1] - counts_below], axis=-1))
    return thresholds, np.stack(confusion_rows, axis=-2)
