"""The paper's hyperparameters. Those that it omits are from the authors' code."""

from dataclasses import asdict, dataclass

from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from common.validation import HOLDOUT_FRACTION, POSITIVE, Rule, require_fields


@dataclass(frozen=True)
class NaiveBayesConfig:
    """Arguments of scikit-learn's `MultinomialNB`."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "alpha")


@dataclass(frozen=True)
class SvmConfig:
    """Arguments of `SGDClassifier`. The paper tuned `random_state`, so it is independent of the run's seed."""

    alpha: float = 0.001
    random_state: int = 5
    max_iter: int = 15

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "alpha", "max_iter")
        require_fields(self, Rule("from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32), "random_state")


@dataclass(frozen=True)
class RandomForestConfig:
    """Arguments of scikit-learn's `RandomForestClassifier`."""

    n_estimators: int = 500

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "n_estimators")


@dataclass(frozen=True)
class Selection:
    """The model selection settings of one ensemble member.

    Attributes:
        validation_share: The fraction of the training examples that is held out to select the best epoch.
        attempts: The maximum number of training attempts. One fails if it diverges or predicts a single class.
    """

    validation_share: float = 0.1
    attempts: int = 3

    def __post_init__(self) -> None:
        require_fields(self, HOLDOUT_FRACTION, "validation_share")
        require_fields(self, POSITIVE, "attempts")


@dataclass(frozen=True)
class EnsembleConfig:
    """`members` is the number of members of a self-ensemble."""

    members: int = 3

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "members")


BaselineSettings = NaiveBayesConfig | SvmConfig | RandomForestConfig
BASELINES: dict[str, BaselineSettings] = {
    "naive-bayes": NaiveBayesConfig(),
    "svm": SvmConfig(),
    "random-forest": RandomForestConfig(),
}

CHECKPOINTS = {
    "mbert": {"paper": "google-bert/bert-base-multilingual-cased", "base": "google-bert/bert-base-multilingual-cased"},
    "xlmr": {"paper": "FacebookAI/xlm-roberta-large", "base": "FacebookAI/xlm-roberta-base"},
}
FINE_TUNING = FineTuningConfig(learning_rate=1e-5, epochs=3, batch_size=8, warmup_share=0.06, weight_decay=0.0)
LANGUAGE_MODELLING = MaskedLMConfig(**{**asdict(FINE_TUNING), "epochs": 2})
# Maps each Malayalam label to the equivalent OLID level A label.
ENGLISH_LABELS = {"Not_offensive": "NOT", "Offensive": "OFF"}
