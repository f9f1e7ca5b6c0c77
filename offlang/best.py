"""The hyperparameters of the method `best`, which are the same for every language."""

from dataclasses import dataclass, replace

from common.transformer.settings import FineTuningConfig
from common.validation import NON_NEGATIVE, Rule, create_minimum_rule, require_fields


@dataclass(frozen=True)
class BlendConfig:
    """The settings of a `BlendedClassifier`.

    Attributes:
        validation_parts: The fold count. One fold is held out to fit the calibrations and the blend weight.
        share: The transformer's weight in the blend, from 0 to 1. With None, it is fitted on the held-out fold.
    """

    validation_parts: int = 7
    share: float | None = None

    def __post_init__(self) -> None:
        require_fields(self, create_minimum_rule(2), "validation_parts")
        require_fields(self, Rule("from 0 to 1", lambda value: value is None or 0 <= value <= 1), "share")


@dataclass(frozen=True)
class AuxiliaryDataConfig:
    """`rows` is the number of examples that multi-task fine-tuning samples from each auxiliary dataset."""

    rows: int = 5000

    def __post_init__(self) -> None:
        require_fields(self, NON_NEGATIVE, "rows")


BEST = "best"
FINE_TUNING = FineTuningConfig(learning_rate=3e-5, epochs=2, batch_size=16, warmup_share=0.1, weight_decay=0.01)
JOINT_TRAINING = replace(FINE_TUNING, epochs=1)
