"""Keras callbacks: validation macro F1, and the learning-rate schedule and early stopping that monitor it."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
from sklearn.metrics import confusion_matrix

from common.metrics import compute_macro_f1, find_f1_threshold
from common.training import kernels

MONITOR = "val_macro_f1"


class MacroF1(keras.callbacks.Callback):
    """Logs validation macro F1 after each epoch, and restores the best epoch's weights when training ends.

    Ties are broken by validation loss: on a few examples, even an untrained model can have a perfect F1.

    Args:
        predict_proba: Returns the current validation probabilities, (examples, classes).
        targets: The class index of each validation example.
        at_best_threshold: Whether a binary task is evaluated at its F1-optimal threshold. On imbalanced data, F1 at
            0.5 is constant for the first epochs, which would reduce the learning rate and select epoch 1.
    """

    def __init__(
        self, predict_proba: Callable[[], np.ndarray], targets: np.ndarray, at_best_threshold: bool = False
    ) -> None:
        super().__init__()
        self.predict_proba = predict_proba
        self.targets = targets
        self.at_best_threshold = at_best_threshold

    def on_train_begin(self, logs: Any = None) -> None:
        self.best_score = (-1.0, 0.0)
        self.best_epoch = 0
        self.best_weights: list[Any] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        probabilities = self.predict_proba()
        logs[MONITOR] = self.compute_metric(probabilities)
        true_class_probabilities = probabilities[np.arange(len(probabilities)), self.targets]
        selection_score = (logs[MONITOR], float(np.log(true_class_probabilities + 1e-30).mean()))
        if selection_score > self.best_score:
            self.best_score, self.best_epoch = selection_score, epoch + 1
            self.best_weights.clear()  # Frees the previous copy before the next is allocated.
            self.best_weights = [keras.ops.copy(kernels.read_tensor(weight)) for weight in self.model.weights]

    def on_train_end(self, logs: Any = None) -> None:
        self.model.set_weights(self.best_weights)
        self.best_weights = []

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the best score, epoch and weights as named arrays, which `set_state` restores."""
        weights = {f"best_weight_{index}": np.asarray(weight) for index, weight in enumerate(self.best_weights)}
        return {"best_score": np.array(self.best_score), "best_epoch": np.array(self.best_epoch), **weights}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.best_score, self.best_epoch = tuple(state["best_score"].tolist()), int(state["best_epoch"])
        self.best_weights = [state[f"best_weight_{index}"] for index in range(len(self.model.weights))]

    def compute_metric(self, probabilities: np.ndarray) -> float:
        """Return the macro F1 of `probabilities`, (examples, classes), against `targets`."""
        class_count = probabilities.shape[1]
        if self.at_best_threshold and class_count == 2:
            return find_f1_threshold(self.targets == 1, probabilities[:, 1])[1]
        return float(
            compute_macro_f1(confusion_matrix(self.targets, probabilities.argmax(1), labels=range(class_count)))
        )


def create_plateau_schedule(patience: int, factor: float, min_learning_rate: float) -> keras.callbacks.Callback:
    """Return a callback that reduces the learning rate on plateau. List it after `MacroF1`, whose metric it reads.

    Args:
        patience: The number of epochs without improvement before each reduction.
        factor: The multiplier of the learning rate.
        min_learning_rate: The lower bound of the learning rate.
    """
    return keras.callbacks.ReduceLROnPlateau(
        MONITOR, mode="max", patience=patience, factor=factor, min_lr=min_learning_rate
    )


def create_early_stopping(patience: int) -> keras.callbacks.Callback:
    """Return a callback that stops training after `patience` epochs without improvement. List it after `MacroF1`."""
    return keras.callbacks.EarlyStopping(MONITOR, mode="max", patience=patience)
