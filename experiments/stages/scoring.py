"""The stages that train a model and predict the evaluation splits. They save probabilities, and no weights.

`data` is the output directory of a data stage, with one JSON file per split.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from common import progress
from common.data.comments import Comments
from common.estimators.classifier import TextClassifier
from common.estimators.decision import Threshold
from common.estimators.ensemble import VOTING, average_probabilities, create_checked_folds, fit_fold
from experiments.stages.estimators import PAPER_ESTIMATORS

PREDICTIONS_FILE = "predictions.json"
TRAINING_TIME_FRACTION = 0.93
_OUT_OF_FOLD_SPLIT = "out-of-fold"


def fit_and_predict(
    output_directory: Path, data: Path, method: str, options: dict[str, Any], seed: int, splits: list[str]
) -> None:
    """Fit an estimator on the `train` split, and save its predictions.

    Args:
        output_directory: Receives the predictions.
        data: The directory of the splits.
        method: A key of `PAPER_ESTIMATORS`.
        options: Keyword arguments of the estimator.
        seed: The estimator's seed.
        splits: The evaluation splits. They are loaded only after training, which rules out leakage.
    """
    classifier, train = PAPER_ESTIMATORS[method](seed=seed, **options), load_split(data, "train")
    with progress.use_span(0, TRAINING_TIME_FRACTION):
        classifier.fit(train.texts, train.labels)
    eval_splits = {split: load_split(data, split) for split in splits}
    save_predictions(output_directory, predict_splits(classifier, train, eval_splits))


def fit_and_predict_fold(
    output_directory: Path,
    data: Path,
    vectors: Path,
    method: str,
    options: dict[str, Any],
    seed: int,
    splits: list[str],
    fold_index: int,
    fold_count: int,
) -> None:
    """Fit one member of an `Ensemble`, and save its out-of-fold predictions and those for `splits`.

    `vectors` is the output directory of a word vector stage, and `fold_index` counts from 0 to `fold_count - 1`.
    The other arguments are those of `fit_and_predict`.
    """
    classifier = PAPER_ESTIMATORS[method](vectors=str(next(vectors.iterdir())), **options)
    train = load_split(data, "train")
    folds = create_checked_folds(train.labels, fold_count, seed)
    member = fit_fold(classifier, train.texts, train.labels, folds, fold_index, seed)
    eval_splits = {_OUT_OF_FOLD_SPLIT: train.take(folds[fold_index][1])}
    eval_splits |= {split: load_split(data, split) for split in splits}
    save_predictions(output_directory, predict_splits(member, train, eval_splits))


def aggregate_folds(output_directory: Path, positive_label: str, **fold_directories: Path) -> None:
    """Average the predictions in `fold_directories`, as a `Decision` over an `Ensemble` does.

    The threshold for `positive_label` is tuned on the out-of-fold predictions.
    """
    members = [load_predictions(directory) for directory in fold_directories.values()]
    oof_outputs = [member["splits"].pop(_OUT_OF_FOLD_SPLIT) for member in members]
    classes = list(oof_outputs[0]["probabilities"])
    labels = [label for output in oof_outputs for label in output["labels"]]
    oof_probabilities = np.concatenate([_get_probability_matrix(output) for output in oof_outputs])
    threshold = Threshold.fit(labels, oof_probabilities, classes, [positive_label])

    training = {**threshold.get_summary(), "members": [member["training"] for member in members]}
    splits = _aggregate_splits(members, average_probabilities, threshold.decide_labels)
    save_predictions(output_directory, {**members[0], "training": training, "splits": splits})


def aggregate_members(output_directory: Path, voting: str, **member_directories: Path) -> None:
    """Combine the predictions in `member_directories` by the rule `voting`, as a `SelfEnsemble` does."""
    members = [load_predictions(directory) for directory in member_directories.values()]
    classes = np.array(list(next(iter(members[0]["splits"].values()))["probabilities"]))
    splits = _aggregate_splits(members, VOTING[voting], lambda probabilities: classes[probabilities.argmax(axis=1)])
    summaries = [member["training"] for member in members]
    training = {"collapsed": any(summary["collapsed"] for summary in summaries), "members": summaries}
    save_predictions(output_directory, {**members[0], "training": training, "splits": splits})


def load_predictions(directory: Path) -> dict[str, Any]:
    """Return what `save_predictions` wrote to `directory`."""
    return json.loads((directory / PREDICTIONS_FILE).read_text(encoding="utf-8"))


def save_predictions(output_directory: Path, predictions: dict[str, Any]) -> None:
    """Write `predictions` to `output_directory` as JSON."""
    (output_directory / PREDICTIONS_FILE).write_text(json.dumps(predictions), encoding="utf-8")


def load_split(data: Path, split: str) -> Comments:
    """Return the comments of `split` from the directory `data`."""
    return Comments.load(data / f"{split}.json")


def save_splits(output_directory: Path, splits: dict[str, Comments]) -> None:
    """Write each of `splits` to `output_directory`, in a JSON file named after it."""
    for split, comments in splits.items():
        comments.save(output_directory / f"{split}.json")


def predict_splits(classifier: TextClassifier, train: Comments, eval_splits: dict[str, Comments]) -> dict[str, Any]:
    """Predict `eval_splits` with a `classifier` that was fitted on `train`.

    Returns:
        A dict with `train` (example counts), `training` (the classifier's summary) and `splits`, which holds each
        split's ids, true labels, counts, predictions and probabilities.
    """
    texts = list(dict.fromkeys(text for comments in eval_splits.values() for text in comments.texts))
    with progress.use_span(TRAINING_TIME_FRACTION, 1):
        probabilities = classifier.predict_proba(texts)
    text_to_index = {text: index for index, text in enumerate(texts)}

    def count_examples(comments: Comments) -> dict[str, int]:
        return {"n": len(comments), "empty_texts": sum(not classifier.clean(text) for text in comments.texts)}

    splits = {}
    for split, comments in eval_splits.items():
        split_probabilities = probabilities[[text_to_index[text] for text in comments.texts]]
        predictions = classifier.decide_labels(split_probabilities)
        splits[split] = {
            "ids": comments.ids,
            "labels": comments.labels,
            **count_examples(comments),
            **format_predictions(classifier.classes_.tolist(), split_probabilities, predictions),
        }
    return {"train": count_examples(train), "training": classifier.get_summary(), "splits": splits}


def format_predictions(classes: list[str], probabilities: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
    """Return `predictions` and `probabilities` as JSON values, with one list of probabilities for each of `classes`."""
    probabilities_by_class = dict(zip(classes, probabilities.T.tolist(), strict=True))
    return {"predictions": predictions.tolist(), "probabilities": probabilities_by_class}


def _aggregate_splits(
    members: list[dict[str, Any]],
    combine_probabilities: Callable[[list[np.ndarray]], np.ndarray],
    decide_labels: Callable[..., np.ndarray],
) -> dict[str, Any]:
    splits = {}
    for split, output in members[0]["splits"].items():
        probabilities = combine_probabilities([_get_probability_matrix(member["splits"][split]) for member in members])
        splits[split] = {
            **output,
            **format_predictions(list(output["probabilities"]), probabilities, decide_labels(probabilities)),
        }
    return splits


def _get_probability_matrix(split_output: dict[str, Any]) -> np.ndarray:
    return np.transpose(list(split_output["probabilities"].values()))
