"""Training a model with any head on packed batches."""

import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import keras
import numpy as np

from common.resuming import allocate_backup_path
from common.seeds import derive_seed
from common.training import devices, loops
from common.training.backups import TrainingBackup
from common.training.optimizer import Adam, compute_linear_schedule
from common.transformer.batching import create_training_packer
from common.transformer.packing import PackedBatch, iter_shuffled_batches
from common.transformer.settings import FineTuningConfig


class Trainer:
    """Runs one fit, and holds its learning-rate schedule.

    Args:
        settings: The hyperparameters.
        sequences: The token ids of each training example.
        max_length: The maximum length of a sequence.
    """

    def __init__(self, settings: FineTuningConfig, sequences: Sequence[np.ndarray], max_length: int) -> None:
        self.settings = settings
        self.sequences = sequences
        self.max_length = max_length
        self.steps_per_epoch = math.ceil(len(sequences) / settings.batch_size)
        self.total_steps = self.steps_per_epoch * settings.epochs
        self.schedule = math.ceil(settings.warmup_share * self.total_steps), self.total_steps

    def fit(
        self,
        model: keras.Model,
        loss: keras.losses.Loss,
        create_batch: Callable[[PackedBatch, np.ndarray, np.random.Generator], Any],
        callbacks: Sequence[keras.callbacks.Callback],
        seed: int,
    ) -> dict[str, list[float]]:
        """Compile and train a model.

        Args:
            model: A model that takes the inputs that `create_batch` returns.
            loss: A loss with `sum` reduction.
            create_batch: Maps a packed batch, the indices of its sequences and a random generator to
                (inputs, targets, sample weights that sum to 1).
            callbacks: Keras callbacks.
            seed: Seeds the order of the examples and the generator passed to `create_batch`.

        Returns:
            Each metric's value per epoch.
        """
        settings, sequences = self.settings, self.sequences
        with devices.get_strategy_scope():
            optimizer = Adam(
                settings.learning_rate,
                settings.epsilon,
                settings.weight_decay,
                settings.max_gradient_norm,
                self.schedule,
            )
            model.compile(optimizer, loss)

        batch_indices = list(islice(iter_shuffled_batches(len(sequences), settings.batch_size, seed), self.total_steps))
        pack_batch = create_training_packer(sequences, batch_indices, self.max_length, settings.batch_size)
        rng = np.random.default_rng(derive_seed(seed, "batches"))
        batches = (
            create_batch(pack_batch([sequences[index] for index in indices]), indices, rng) for indices in batch_indices
        )
        backup = TrainingBackup(path) if (path := allocate_backup_path()) else None
        return loops.fit_model(
            model, batches, self.steps_per_epoch, settings.epochs, callbacks, devices.uses_static_shapes(), backup
        )

    def compute_learning_rates(self) -> np.ndarray:
        """Return the learning rate of each step."""
        factors = compute_linear_schedule(np.arange(self.total_steps, dtype=np.float32), *map(float, self.schedule))
        return self.settings.learning_rate * np.asarray(factors, np.float64)

    def compute_decay_factor(self, epochs: int) -> float:
        """Return the factor by which weight decay scales a weight that has no gradient, over the first `epochs`."""
        learning_rates = self.compute_learning_rates()[: epochs * self.steps_per_epoch]
        return float(np.prod(1 - self.settings.weight_decay * learning_rates))
