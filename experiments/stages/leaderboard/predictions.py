"""The final stages of the leaderboard's models, which predict a label for each evaluation example."""

from pathlib import Path
from typing import Any

import numpy as np

from common.batching import split_into_batches
from common.data.comments import Comments
from common.estimators.calibration import Calibration
from common.estimators.decision import Threshold
from common.metrics import find_f1_threshold
from common.text import remove_handles_and_links
from experiments.stages.leaderboard.members import get_task_classes, load_task_probabilities
from experiments.stages.leaderboard.tasks import LABELS, VALIDATION, format_split_name
from experiments.stages.scoring import (
    format_predictions,
    load_predictions,
    load_split,
    predict_splits,
    save_predictions,
)
from offlang.methods.blend import LogLinearPool
from offlang.model.model import Model

# The validation examples per fold, when the blend and its threshold are cross-validated.
MAX_FOLD_SIZE = 50


def predict_with_blend(
    output_directory: Path,
    data: Path,
    ngrams: Path,
    task: str,
    label_names: tuple[str, ...],
    transformer_weight: float | None,
    use_expected_f1: bool,
    splits: list[str],
    **encoders: Path,
) -> None:
    """Fit the blend and its threshold on the validation split, and predict as a `Decision` over a blend does.

    The validation split gets out-of-fold predictions, so that the ablation has no optimistic bias.

    Args:
        output_directory: Receives the predictions.
        data: The directory of the splits.
        ngrams: The output directory of `predict_with_ngrams`.
        task: The sub-task.
        label_names: The data set's names for `LABELS[task]`.
        transformer_weight: The transformers' weight in the blend, or None to fit it.
        use_expected_f1: Whether the decision rule uses the expected-F1 threshold and class weights.
        splits: The evaluation splits, starting with the validation split.
        **encoders: Output directories of `predict_with_encoder`. Their probabilities are averaged.
    """
    eval_splits = {split: _load_task_split(data, split, task, label_names) for split in splits}
    member_probabilities = {
        subtask: _load_member_probabilities(list(encoders.values()), ngrams, subtask) for subtask in ("a", task)
    }
    true_labels = {
        subtask: np.array(load_split(data, format_split_name(VALIDATION, subtask)).labels)
        for subtask in member_probabilities
    }

    def fit_and_predict(fit_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        blended, weights = _blend_probabilities(
            member_probabilities, true_labels, fit_indices, task, transformer_weight
        )
        labels = eval_splits[VALIDATION].take(fit_indices).labels
        threshold = Threshold.fit(
            labels, blended[fit_indices], list(label_names), label_names[1:], use_expected_f1=use_expected_f1
        )
        return blended, threshold.decide_labels(blended), {**threshold.get_summary(), "transformer_share": weights}

    validation_indices = np.arange(len(eval_splits[VALIDATION]))
    probabilities, predictions, summary = fit_and_predict(validation_indices)
    is_offensive, offensive_probabilities = true_labels["a"] == LABELS["a"][1], 1 - probabilities[validation_indices, 0]
    summary["macro_f1_at_best_threshold"] = find_f1_threshold(is_offensive, offensive_probabilities)[1]
    fold_size = min(MAX_FOLD_SIZE, len(validation_indices) // 5)
    for fold_indices in split_into_batches(np.random.default_rng(0).permutation(validation_indices), fold_size):
        fold_probabilities, fold_predictions, _ = fit_and_predict(np.setdiff1d(validation_indices, fold_indices))
        probabilities[fold_indices] = fold_probabilities[fold_indices]
        predictions[fold_indices] = fold_predictions[fold_indices]

    split_outputs, offset = {}, 0
    for split, comments in eval_splits.items():
        split_slice = slice(offset, offset + len(comments))
        offset += len(comments)
        split_outputs[split] = {
            "ids": comments.ids,
            "labels": comments.labels,
            "n": len(comments),
            "empty_texts": sum(not remove_handles_and_links(text) for text in comments.texts),
            **format_predictions(list(label_names), probabilities[split_slice], predictions[split_slice]),
        }
    train_counts = {"n": len(load_split(data, "train"))}
    encoder_summaries = [load_predictions(encoder)["training"] for encoder in encoders.values()]
    summary |= encoder_summaries[0] if len(encoder_summaries) == 1 else {"members": encoder_summaries}
    save_predictions(output_directory, {"train": train_counts, "training": summary, "splits": split_outputs})


def predict_with_default_method(
    output_directory: Path,
    data: Path,
    task: str,
    label_names: tuple[str, ...],
    settings: dict[str, Any],
    seed: int,
    splits: list[str],
) -> None:
    """Predict with the default model of `offlang train`. For test splits, it also trains on the validation split.

    `settings` and `seed` are those of `Model`, and the other arguments those of `predict_with_blend`.
    """
    test_splits = {split: _load_task_split(data, split, task, label_names) for split in ("train", *splits)}
    train, validation = test_splits.pop("train"), test_splits.pop(VALIDATION)

    def fit_and_predict(examples: Comments, eval_splits: dict[str, Comments]) -> dict[str, Any]:
        model = Model(positive=list(label_names[1:]), settings=settings, seed=seed)
        return predict_splits(model.fit(examples.texts, examples.labels), examples, eval_splits)

    predictions = fit_and_predict(train, {VALIDATION: validation})
    if test_splits:
        test_predictions = fit_and_predict(Comments.concatenate([train, validation]), test_splits)
        predictions = {**test_predictions, "splits": predictions["splits"] | test_predictions["splits"]}
    save_predictions(output_directory, predictions)


def _load_member_probabilities(encoders: list[Path], ngrams: Path, task: str) -> np.ndarray:
    """Return an array of shape (2, texts, classes): the mean of the encoders, then the n-gram model."""
    encoder_mean = np.mean([load_task_probabilities(encoder, task) for encoder in encoders], axis=0)
    return np.array([encoder_mean, load_task_probabilities(ngrams, task)])


def _blend_probabilities(
    member_probabilities: dict[str, np.ndarray],
    true_labels: dict[str, np.ndarray],
    fit_indices: np.ndarray,
    task: str,
    transformer_weight: float | None,
) -> tuple[np.ndarray, dict[str, float]]:
    """Return every text's calibrated probabilities of `task`'s labels, and the transformer weight of each sub-task."""
    calibrated, weights = {}, {}
    for subtask, probabilities in member_probabilities.items():
        classes = get_task_classes(subtask)
        indices = fit_indices[np.isin(true_labels[subtask][fit_indices], classes)]
        targets = np.array([classes.index(label) for label in true_labels[subtask][indices]])
        mixture = LogLinearPool.fit(targets, probabilities[:, indices], transformer_weight)
        pooled = mixture.apply(probabilities)
        calibrated[subtask], weights[subtask] = Calibration.fit(targets, pooled[indices]).apply(pooled), mixture.share
    inoffensive, offensive = np.hsplit(calibrated["a"], 2)
    return calibrated["a"] if task == "a" else np.hstack([inoffensive, offensive * calibrated[task]]), weights


def _load_task_split(data: Path, split: str, task: str, label_names: tuple[str, ...]) -> Comments:
    comments = load_split(data, format_split_name(split, task))
    return Comments(comments.ids, comments.texts, [label_names[LABELS[task].index(label)] for label in comments.labels])
