"""The hyperparameters of fine-tuning and of masked language modelling."""

from dataclasses import dataclass, field

from common.validation import FRACTION, NON_NEGATIVE, POSITIVE, Rule, create_minimum_rule, require_fields

PRECISIONS = ("auto", "float32", "mixed_bfloat16")


@dataclass(frozen=True)
class FineTuningConfig:
    """The hyperparameters of fine-tuning with AdamW, linear warmup and linear decay.

    Args:
        learning_rate: The peak learning rate.
        epochs: The maximum number of epochs.
        batch_size: The number of texts per step.
        warmup_share: The fraction of the steps used for warmup.
        weight_decay: Decoupled weight decay. Biases and layer norms are excluded.
        max_length: The number of tokens to which each text is truncated, including special tokens.
        epsilon: Adam's epsilon.
        max_gradient_norm: The global norm to which gradients are clipped.
        head_dropout: The dropout rate of the classification head.
        precision: `float32`, `mixed_bfloat16`, or `auto`, which uses bfloat16 where the hardware supports it.
        layers: The number of leading encoder blocks to keep, for a quick trial, or None for all.
        thresholded: Whether epochs are compared at their F1-optimal threshold. Use it if the threshold will be tuned.
        early_stopping_patience: The number of epochs without a higher validation macro F1 after which training
            stops, or None to run every epoch. Requires validation data.
    """

    learning_rate: float
    epochs: int
    batch_size: int
    warmup_share: float
    weight_decay: float
    max_length: int = 128
    epsilon: float = 1e-8
    max_gradient_norm: float = 1.0
    head_dropout: float = 0.1
    precision: str = "auto"
    layers: int | None = None
    thresholded: bool = False
    early_stopping_patience: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_fields(
            self, POSITIVE, "learning_rate", "epochs", "batch_size", "epsilon", "max_gradient_norm", "layers"
        )
        require_fields(self, POSITIVE, "early_stopping_patience")
        require_fields(self, NON_NEGATIVE, "weight_decay")
        require_fields(self, FRACTION, "warmup_share", "head_dropout")
        require_fields(self, create_minimum_rule(3), "max_length")
        require_fields(self, Rule(f"one of {', '.join(PRECISIONS)}", PRECISIONS.__contains__), "precision")


@dataclass(frozen=True)
class MaskedLMConfig(FineTuningConfig):
    """The hyperparameters of masked language modelling: those of `FineTuningConfig`, with `head_dropout` unused.

    Args:
        mask_share: The probability that a token is selected for prediction. Masks are resampled in each batch.
    """

    mask_share: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fields(self, POSITIVE, "mask_share")
        require_fields(self, FRACTION, "mask_share")
