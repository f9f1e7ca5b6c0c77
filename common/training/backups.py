"""Backups of the training state after each epoch, from which an interrupted fit resumes with the same result."""

import json
import logging
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from common.filesystem import write_file_atomically
from common.training import kernels
from common.training.callbacks import MacroF1
from common.training.steps import get_training_variables

# A backup takes about a second per gigabyte. It is skipped unless ten times that has elapsed since the previous one.
MIN_TRAINING_SECONDS_PER_BYTE = 10e-9

logger = logging.getLogger("offlang")

EpochLogs = list[dict[str, float]]


class TrainingBackup:
    """A file at `path` with the weights, optimizer state, dropout seeds, best epoch and per-epoch metrics."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last_save_time = time.monotonic()

    def save(self, model: keras.Model, callbacks: Sequence[keras.callbacks.Callback], epoch_logs: EpochLogs) -> None:
        """Write the state of `model` and `callbacks`, and `epoch_logs`, atomically. An `OSError` is only logged."""
        variables = get_training_variables(model)
        byte_count = sum(4 * np.prod(variable.shape) for variable in variables)
        if time.monotonic() - self.last_save_time < byte_count * MIN_TRAINING_SECONDS_PER_BYTE:
            return
        arrays = {f"variable_{index}": kernels.read_array(variable) for index, variable in enumerate(variables)}
        for callback in callbacks:
            if isinstance(callback, MacroF1):
                arrays |= callback.get_state()
        try:
            self.path.parent.mkdir(exist_ok=True)
            with write_file_atomically(self.path) as file:
                np.savez(file, allow_pickle=False, epoch_logs=json.dumps(epoch_logs), **arrays)
        except OSError as error:
            logger.warning(f"Training continues without a backup of epoch {len(epoch_logs)}: {error}")
        self.last_save_time = time.monotonic()

    def restore(self, model: keras.Model, callbacks: Sequence[keras.callbacks.Callback]) -> EpochLogs:
        """Load the backup into `model` and `callbacks`, and return the finished epochs' metrics."""
        if not self._is_intact():
            return []
        with np.load(self.path) as arrays:
            epoch_logs = json.loads(arrays["epoch_logs"].item())
            for callback in callbacks:
                if isinstance(callback, MacroF1):
                    callback.set_state(arrays)
                    continue
                # The state of the other callbacks is rebuilt by replaying the metrics.
                for epoch, logs in enumerate(epoch_logs):
                    callback.on_epoch_end(epoch, dict(logs))
            for index, variable in enumerate(get_training_variables(model)):
                variable.assign(arrays[f"variable_{index}"])
        logger.info(f"Resuming training after epoch {len(epoch_logs)}.")
        return epoch_logs

    def _is_intact(self) -> bool:
        """A power failure can leave a file truncated or zeroed. Its checksums are verified before loading."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.testzip() is None
        except (FileNotFoundError, zipfile.BadZipFile):
            return False
