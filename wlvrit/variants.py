"""The named combinations of an encoder and training strategies."""

from dataclasses import dataclass
from itertools import product

from wlvrit.settings import CHECKPOINTS

ENCODERS = tuple(CHECKPOINTS)
VOTING = {"mse": "majority", "ase": "average"}


@dataclass(frozen=True)
class Variant:
    """An encoder and its training strategies.

    Attributes:
        encoder: One of `ENCODERS`.
        transfer: Whether to start from a model that is fine-tuned on English (`+tl`).
        voting: A key of `VOTING`, or None for the first member alone.
        language_modelling: Whether masked language modelling precedes fine-tuning (`+lm`).
    """

    encoder: str
    transfer: bool
    voting: str | None
    language_modelling: bool

    @property
    def name(self) -> str:
        strategies = ["tl" if self.transfer else None, self.voting, "lm" if self.language_modelling else None]
        return "+".join(filter(None, [self.encoder, *strategies]))


# Sorted by training cost, ascending: masked language modelling costs far less than training the English model.
VARIANTS = {
    variant.name: variant
    for transfer, language_modelling, voting, encoder in product(
        (False, True), (False, True), (None, "mse", "ase"), ENCODERS
    )
    for variant in [Variant(encoder, transfer, voting, language_modelling)]
}
