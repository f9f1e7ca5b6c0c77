"""The training loop."""

import gc
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import keras

from common import progress
from common.errors import DivergedError
from common.training import devices, steps
from common.training.backups import TrainingBackup


def fit_model(
    model: keras.Model,
    batches: Iterator[Any],
    steps_per_epoch: int,
    epochs: int,
    callbacks: Sequence[keras.callbacks.Callback],
    static_shapes: bool = False,
    backup: TrainingBackup | None = None,
) -> dict[str, list[float]]:
    """Train a model, then free its optimizer.

    Args:
        model: A compiled model.
        batches: Yields (inputs, targets, sample weights). Must be deterministic, so that a fit can resume.
        steps_per_epoch: The number of batches per epoch.
        epochs: The maximum number of epochs.
        callbacks: Called at the start and end of training, and at the end of each epoch.
        static_shapes: Whether TensorFlow compiles the step with XLA.
        backup: Saves the state after each epoch, and restores that of an interrupted process.

    Returns:
        Each metric's value per epoch.

    Raises:
        DivergedError: If an epoch's loss is not finite.
    """
    with devices.get_strategy_scope():
        model.optimizer.build(model.trainable_variables)
    model.stop_training = False
    callback_list = keras.callbacks.CallbackList(list(callbacks), model=model)
    callback_list.on_train_begin()
    epoch_logs = backup.restore(model, callbacks) if backup else []
    remaining_batches = islice(batches, len(epoch_logs) * steps_per_epoch, None)
    run_steps = steps.create_step_runner(model, remaining_batches, static_shapes)

    while (epoch := len(epoch_logs)) < epochs and not model.stop_training:
        model.reset_metrics()
        for step, _ in enumerate(run_steps(steps_per_epoch), 1):
            progress.report_fraction((epoch + step / steps_per_epoch) / epochs)
        logs = {"loss": float(model.get_metrics_result()["loss"])}
        if not math.isfinite(logs["loss"]):
            raise DivergedError
        # `CallbackList` would copy `logs`, and drop the metrics that callbacks add.
        for callback in callbacks:
            callback.on_epoch_end(epoch, logs)
        epoch_logs.append({name: float(value) for name, value in logs.items()})
        if backup:
            backup.save(model, callbacks, epoch_logs)
    callback_list.on_train_end()

    # The optimizer's state is twice the model's size, and the graph holds it in reference cycles.
    model.optimizer = None
    del run_steps
    gc.collect()
    return {name: [logs[name] for logs in epoch_logs] for name in epoch_logs[0]}
