"""Multi-task fine-tuning: one encoder with a softmax per task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from common.errors import InputError
from common.estimators.classifier import Examples, validate_texts
from common.seeds import DEFAULT_SEED
from common.transformer.checkpoint import Checkpoint
from common.transformer.checkpoint_writer import check_output_directory
from common.transformer.classifier import TransformerClassifier
from common.transformer.settings import FineTuningConfig
from common.validation import require_type

Tasks = Mapping[str, tuple[Sequence[str], Sequence[Any]]]
TASK_SEPARATOR = "/"
# `from_state` needs default settings. Inference reads only `max_length`, which `from_state` replaces.
_INFERENCE_SETTINGS = FineTuningConfig(1, 1, 1, 0, 0)


def train_jointly(
    start: str | Path, tasks: Tasks, directory: str | Path, settings: FineTuningConfig, seed: int = DEFAULT_SEED
) -> dict[str, Any]:
    """Fine-tune one encoder on several tasks, and save it as a checkpoint.

    The outputs are named `task/label`, and are initialized from `start` if it has them all. Each unique text is
    seen once per epoch, regardless of its number of tasks or duplicates.

    Args:
        start: The base checkpoint: a Hub model id or a directory.
        tasks: Maps each task name to its (texts, labels).
        directory: A new or empty output directory.
        settings: The hyperparameters.
        seed: Seeds the new layers, dropout and the order of the examples.

    Returns:
        A JSON-serializable training summary, in which `texts` is the number of unique texts.
    """
    require_type("settings", settings, FineTuningConfig)
    check_output_directory(Path(directory))
    output_names, examples = _merge_tasks(tasks)
    model = _JointModel(start, settings, seed)
    model.classes_ = np.array(output_names)
    model._fit(examples, None)
    model.save_checkpoint(directory)
    return {**model.get_summary(), "texts": len(examples.texts)}


def score_tasks(
    directory: str | Path, texts: Sequence[str], max_length: int = _INFERENCE_SETTINGS.max_length
) -> dict[str, dict[str, np.ndarray]]:
    """Predict every task's probabilities in one forward pass.

    Args:
        directory: A checkpoint written by `train_jointly`.
        texts: The texts to classify.
        max_length: The number of tokens to which each text is truncated.

    Returns:
        Task name to label to each text's probability.
    """
    checkpoint = Checkpoint.find(directory)
    output_names = checkpoint.labels
    if not output_names or not all(TASK_SEPARATOR in output_name for output_name in output_names):
        raise InputError(f"{directory} was not written by `train_jointly`: its labels are {output_names}.")
    model = _JointModel.from_state(output_names, max_length, checkpoint.directory)
    # A softmax over all outputs, renormalized within a task, equals that task's softmax.
    probabilities = model.predict_proba(texts).astype(np.float64)
    return {
        task: {
            output_name.removeprefix(task + TASK_SEPARATOR): column / probabilities[:, task_slice].sum(axis=1)
            for output_name, column in zip(output_names[task_slice], probabilities[:, task_slice].T, strict=True)
        }
        for task, task_slice in _get_task_slices(output_names).items()
    }


class _JointModel(TransformerClassifier):
    """Targets are (texts, outputs): a text's label distribution per task, or zeros for a task that lacks the text."""

    def __init__(
        self, start: str | Path, settings: FineTuningConfig = _INFERENCE_SETTINGS, seed: int = DEFAULT_SEED
    ) -> None:
        super().__init__(start, settings, seed)

    def _create_loss(self) -> keras.losses.Loss:
        return _LossPerTask(list(_get_task_slices(self.classes_.tolist()).values()))


class _LossPerTask(keras.losses.Loss):
    def __init__(self, task_slices: list[slice]) -> None:
        super().__init__(reduction="sum")
        self.task_slices = task_slices

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "task_slices": self.task_slices}

    def call(self, y_true: Any, y_pred: Any) -> Any:
        log_probabilities = ops.concatenate(
            [ops.log_softmax(y_pred[..., task_slice]) for task_slice in self.task_slices], axis=-1
        )
        return -ops.sum(y_true * log_probabilities, axis=-1)


def _merge_tasks(tasks: Tasks) -> tuple[list[str], Examples]:
    if not tasks:
        raise InputError("`tasks` must map at least one name to its (texts, labels). Received no tasks.")
    unique_texts = dict.fromkeys(text for texts, _ in tasks.values() for text in validate_texts(texts))
    text_to_index = {text: index for index, text in enumerate(unique_texts)}
    output_names, soft_targets = [], []
    for task, (texts, labels) in tasks.items():
        classes, targets = np.unique(labels, return_inverse=True)
        if TASK_SEPARATOR in task or len(texts) != len(labels) or len(classes) < 2:
            raise InputError(
                f"A task needs a name without {TASK_SEPARATOR!r}, one label per text, and at least 2 classes. "
                f"{task!r} has {len(texts)} texts, {len(labels)} labels and the classes {classes.tolist()}."
            )
        counts = np.zeros((len(text_to_index), len(classes)), np.float32)
        np.add.at(counts, (np.array([text_to_index[text] for text in texts]), targets), 1)
        soft_targets.append(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        output_names += [f"{task}{TASK_SEPARATOR}{label}" for label in classes]
    return output_names, Examples(list(text_to_index), np.hstack(soft_targets))


def _get_task_slices(output_names: list[str]) -> dict[str, slice]:
    tasks = [output_name.partition(TASK_SEPARATOR)[0] for output_name in output_names]
    return {task: slice(tasks.index(task), tasks.index(task) + tasks.count(task)) for task in tasks}
