"""The paper's settings, completed from the authors' code. BERT's are inferred, except `learning_rate` and `epochs`."""

from dataclasses import dataclass

from common.transformer.settings import FineTuningConfig
from common.validation import (
    FRACTION,
    HOLDOUT_FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Rule,
    create_minimum_rule,
    require_fields,
)

# With fewer threads, fastText 0.9.3 leaves part of its input matrix uninitialized.
FASTTEXT_THREADS = 10


@dataclass(frozen=True)
class NetworkTraining:
    """The training hyperparameters of the six networks.

    Attributes:
        max_length: The token count at which texts are truncated. None is the 98th percentile of the training lengths.
        learning_rate: Adam's initial learning rate.
        epsilon: Adam's epsilon.
        batch_size: The number of examples per step.
        epochs: The maximum number of epochs.
        plateau_patience: The `patience` of the learning rate reduction on plateau, in epochs.
        plateau_factor: The factor by which the learning rate is reduced.
        min_learning_rate: The lower bound of the learning rate.
        stop_patience: The `patience` of early stopping, in epochs. The paper did not use early stopping.
    """

    max_length: int | None = None
    learning_rate: float = 1e-3
    epsilon: float = 1e-7
    batch_size: int = 64
    epochs: int = 20
    plateau_patience: int = 2
    plateau_factor: float = 0.6
    min_learning_rate: float = 1e-4
    stop_patience: int = 5

    def __post_init__(self) -> None:
        require_fields(
            self, POSITIVE, "max_length", "learning_rate", "epsilon", "batch_size", "epochs", "stop_patience"
        )
        require_fields(self, NON_NEGATIVE, "plateau_patience", "min_learning_rate")
        require_fields(self, FRACTION, "plateau_factor")


@dataclass(frozen=True)
class SkipGramConfig:
    """The hyperparameters of fastText skip-gram vectors that are trained on the training texts.

    Attributes:
        dimensions: The vector size.
        epochs: The minimum number of epochs.
        min_tokens: A small corpus gets more epochs, until this many tokens are processed. With fewer, all its
            vectors are nearly identical.
        min_count: The minimum frequency of a vocabulary word.
        buckets: The number of hash buckets for character n-grams. fastText's default of two million takes 2.4 GB.
    """

    dimensions: int = 300
    epochs: int = 100
    min_tokens: int = 2_000_000
    min_count: int = 1
    buckets: int = 100_000

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "dimensions", "epochs", "min_count", "buckets")
        require_fields(self, NON_NEGATIVE, "min_tokens")
        require_fields(
            self, Rule(f"a multiple of {FASTTEXT_THREADS}", lambda value: value % FASTTEXT_THREADS == 0), "dimensions"
        )


@dataclass(frozen=True)
class HoldoutConfig:
    """`holdout_share` is the fraction of the official training set that is held out for evaluation."""

    holdout_share: float = 0.2

    def __post_init__(self) -> None:
        require_fields(self, HOLDOUT_FRACTION, "holdout_share")


@dataclass(frozen=True)
class CrossValidationConfig:
    """`folds` is the number of cross-validation folds, and of ensemble members."""

    folds: int = 5

    def __post_init__(self) -> None:
        require_fields(self, create_minimum_rule(2), "folds")


MAX_LENGTHS = {"en": 68, "de": 67, "hi": 64}

_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
CHECKPOINTS = {
    "en": {"paper": "google-bert/bert-large-cased-whole-word-masking", "base": "google-bert/bert-base-cased"},
    "de": {"paper": _MULTILINGUAL, "base": _MULTILINGUAL},
    "hi": {"paper": _MULTILINGUAL, "base": _MULTILINGUAL},
}
FINE_TUNING = FineTuningConfig(learning_rate=2e-5, epochs=10, batch_size=32, warmup_share=0.1, weight_decay=0.01)
