"""Evaluation of a model on labelled comments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from common import metrics
from common.errors import InputError
from offlang.files.labelled import LabelledRow, read_labelled_rows
from offlang.files.table import FileOptions
from offlang.model.labels import format_labels
from offlang.model.model import Model, resolve_model
from offlang.model.scripts import warn_about_unknown_scripts
from offlang.prediction import iter_prediction_batches

Metrics = dict[str, Any]


def evaluate(
    model: Model | str | Path, file: str | Path, skip_unlabelled: bool = False, **file_options: Any
) -> Metrics:
    """Compute the classification metrics of a model on a labelled file.

    Args:
        model: A fitted `Model`, or the directory of a saved one.
        file: The labelled file, or "-" for standard input.
        skip_unlabelled: Whether to skip a row whose label is missing or unknown to the model, instead of raising.
        **file_options: The fields of `FileOptions`: `text_column`, `label_column`, `format`, `encoding`,
            `delimiter`, `quoting`, `header`, `sheet`, `json_array`, `rename`, `drop_label` and `label_threshold`.
            By default, the layout is inferred from the file.

    Returns:
        What `offlang evaluate --json` prints, by key:

        - `n`, `accuracy`, `macro_f1` and `weighted_f1`. Each F1 has a 95% bootstrap confidence interval, in
          `macro_f1_interval` and `weighted_f1_interval`.
        - `labels` and `confusion`: the confusion matrix, with a row per true label and a column per predicted label.
        - `per_class`: the `precision`, `recall`, `f1` and support `n` of each label.
        - `flagged`: the count `n` of predicted positives, `precision` and `recall`, with the positive labels merged
          into one class. None if no positive label is true or predicted.
        - `baseline`: the metrics of always predicting the majority class.
        - `seen` and `unseen`: the keys above for the rows whose comment is, and is not, a duplicate of a training
          text. None if there are no such rows.

    Raises:
        InputError: If the model, the file or an option is invalid.
    """
    model = resolve_model(model)
    texts, labels, _ = zip(
        *read_evaluation_rows(model, file, skip_unlabelled, FileOptions(**file_options)), strict=True
    )
    predictions, is_seen = predict_labels(model, texts), model.has_seen(texts)
    warn_about_unknown_scripts(model.has_unknown_script(texts).sum())
    result = compute_metrics(model, labels, predictions)
    for name, indices in {"seen": np.flatnonzero(is_seen), "unseen": np.flatnonzero(~is_seen)}.items():
        subset_labels = [labels[index] for index in indices]
        subset_predictions = [predictions[index] for index in indices]
        result[name] = compute_metrics(model, subset_labels, subset_predictions) if len(indices) else None
    return result


def read_evaluation_rows(
    model: Model, file: str | Path, skip_unlabelled: bool, options: FileOptions
) -> list[LabelledRow]:
    """Return the rows of `file`, read with `options`, whose labels are among the classes of `model`.

    Any other row raises an `InputError`, or is skipped if `skip_unlabelled` is set.
    """
    rows = list(read_labelled_rows(file, options, skip_unlabelled, model.classes_.tolist()))
    if not rows:
        raise InputError(f"{file} has no row with one of the model's labels: {format_labels(model.classes_.tolist())}.")
    return rows


def predict_labels(model: Model, texts: Sequence[str]) -> list[Any]:
    """Return the label that `model` predicts for each of `texts`, in batches that report progress."""
    batches = iter_prediction_batches(texts, len(texts))
    return [label for batch in batches for label in model.decide_labels(model.compute_probabilities(batch)).tolist()]


def predict_flags(model: Model, texts: Sequence[str]) -> np.ndarray:
    """Return a boolean array: whether `model` predicts a positive label for each of `texts`."""
    return np.array([label in model.positive_ for label in predict_labels(model, texts)], bool)


def compute_metrics(model: Model, labels: Sequence[Any], predictions: Sequence[Any]) -> Metrics:
    """Return the metrics of `evaluate`, without `seen` and `unseen`, for `predictions` against the true `labels`.

    As in scikit-learn, a class of `model` that occurs in neither sequence is omitted.
    """
    present_labels = {*labels, *predictions}
    classes = [label for label in model.classes_.tolist() if label in present_labels]
    result = metrics.score_predictions(labels, predictions, classes)
    confusion = np.array(result["confusion"])
    class_metrics = {
        "precision": metrics.compute_precision(confusion).tolist(),
        "recall": metrics.compute_recall(confusion).tolist(),
        "f1": metrics.compute_class_f1(confusion).tolist(),
        "n": confusion.sum(axis=1).tolist(),
    }
    return {
        **result,
        "accuracy": float(confusion.trace() / confusion.sum()),
        "per_class": {
            str(label): {name: values[index] for name, values in class_metrics.items()}
            for index, label in enumerate(result["labels"])
        },
        "flagged": _compute_binary_metrics(
            confusion, np.array([label in model.positive_ for label in result["labels"]])
        ),
        "baseline": _compute_majority_metrics(confusion, result["labels"]),
    }


def _compute_binary_metrics(confusion: np.ndarray, is_positive: np.ndarray) -> Metrics | None:
    """Merge the positive labels into one class, as a moderation queue does not distinguish them."""
    if not is_positive.any():
        return None
    membership = np.stack([~is_positive, is_positive]).astype(int)  # (2, classes)
    binary_confusion = membership @ confusion @ membership.T
    return {
        "n": int(binary_confusion[:, 1].sum()),
        "precision": float(metrics.compute_precision(binary_confusion)[1]),
        "recall": float(metrics.compute_recall(binary_confusion)[1]),
    }


def _compute_majority_metrics(confusion: np.ndarray, classes: list[Any]) -> Metrics:
    majority_confusion = metrics.compute_majority_confusion(confusion)
    return {
        "label": classes[majority_confusion.diagonal().argmax()],
        "macro_f1": float(metrics.compute_macro_f1(majority_confusion)),
        "weighted_f1": float(metrics.compute_weighted_f1(majority_confusion)),
        "accuracy": float(majority_confusion.trace() / majority_confusion.sum()),
    }
