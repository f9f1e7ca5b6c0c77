"""The stages that train the two members of the blend, and save their probabilities.

Sub-tasks B and C are trained on offensive comments only, so their probabilities are conditional on sub-task A's
positive class.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from common.data.comments import Comments
from common.seeds import derive_seed
from common.text import remove_handles_and_links
from common.training.backend import start_quietly
from common.transformer.settings import FineTuningConfig
from experiments.stages.leaderboard.tasks import LABELS, VALIDATION, format_split_name
from experiments.stages.scoring import load_predictions, load_split, save_predictions
from offlang.methods.ngram import NgramClassifier, NgramConfig

_CHECKPOINT_DIRECTORY = "checkpoint"
_SUMMARY_FILE = "summary.json"


def train_encoder(
    output_directory: Path,
    data: Path,
    tasks: str,
    checkpoint: str,
    settings: FineTuningConfig,
    seed: int,
    previous: Path | None = None,
) -> None:
    """Fine-tune an encoder with one classification head per sub-task.

    Args:
        output_directory: Receives the checkpoint and the training summary.
        data: The directory of the splits: pooled for joint fine-tuning, or of the target language alone.
        tasks: The letters of the sub-tasks.
        checkpoint: The pretrained checkpoint.
        settings: The fine-tuning hyperparameters.
        seed: The run's seed.
        previous: The output directory of joint fine-tuning, whose checkpoint then replaces `checkpoint`.
    """
    start_quietly()
    from common.transformer.joint import train_jointly

    examples = {task: _load_task_examples(data, task, ["train"]) for task in tasks}
    task_data = {task: (_clean_texts(comments), comments.labels) for task, comments in examples.items()}
    source = previous / _CHECKPOINT_DIRECTORY if previous else checkpoint
    stage_seed = derive_seed(seed, "best", bool(previous))
    summary = train_jointly(source, task_data, output_directory / _CHECKPOINT_DIRECTORY, settings, stage_seed)
    if previous:
        summary = {**summary, "joint": _load_summary(previous)}
    (output_directory / _SUMMARY_FILE).write_text(json.dumps(summary), "utf-8")


def predict_with_encoder(output_directory: Path, data: Path, encoder: Path, max_length: int, splits: list[str]) -> None:
    """Save the probabilities of every sub-task for `splits` in `data`, with texts truncated to `max_length` tokens.

    `encoder` is the output directory of `train_encoder`.
    """
    start_quietly()
    from common.transformer.joint import score_tasks

    texts = [text for split in splits for text in _clean_texts(load_split(data, split))]
    columns = {
        task: {label: column.tolist() for label, column in probabilities.items()}
        for task, probabilities in score_tasks(encoder / _CHECKPOINT_DIRECTORY, texts, max_length).items()
    }
    save_predictions(output_directory, {"training": _load_summary(encoder), "columns": columns})


def predict_with_ngrams(
    output_directory: Path, data: Path, tasks: str, settings: NgramConfig, seed: int, splits: list[str]
) -> None:
    """Fit n-gram models with `settings` and `seed` for `tasks`, and save their probabilities for `splits` in `data`.

    As in a `BlendedClassifier`, the model that predicts a test split is also trained on the validation split.
    """
    columns = {}
    for task in tasks:
        probabilities = []
        for split in splits:
            train = _load_task_examples(data, task, ["train"] if split == VALIDATION else ["train", VALIDATION])
            model = NgramClassifier(settings, seed).fit(_clean_texts(train), train.labels)
            probabilities.append(model.predict_proba(_clean_texts(load_split(data, split))))
        columns[task] = dict(zip(model.classes_.tolist(), np.concatenate(probabilities).T.tolist(), strict=True))
    save_predictions(output_directory, {"columns": columns})


def get_task_classes(task: str) -> tuple[str, ...]:
    """Return the classes that the members predict for `task`. Those of B and C exclude the negative class."""
    return LABELS[task] if task == "a" else LABELS[task][1:]


def load_task_probabilities(member_directory: Path, task: str) -> np.ndarray:
    """Return the (texts, classes) probabilities for `task` in `member_directory`, with all splits concatenated."""
    columns: dict[str, Any] = load_predictions(member_directory)["columns"][task]
    return np.transpose([columns[label] for label in get_task_classes(task)])


def _load_task_examples(data: Path, task: str, splits: list[str]) -> Comments:
    comments = Comments.concatenate(load_split(data, format_split_name(split, task)) for split in splits)
    return comments.take(index for index, label in enumerate(comments.labels) if label in get_task_classes(task))


def _clean_texts(comments: Comments) -> list[str]:
    return list(map(remove_handles_and_links, comments.texts))


def _load_summary(encoder: Path) -> dict[str, Any]:
    return json.loads((encoder / _SUMMARY_FILE).read_text(encoding="utf-8"))
