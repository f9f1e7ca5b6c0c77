"""The models in each of WLV-RIT's five tables."""

from itertools import product

from wlvrit.settings import BASELINES, ENGLISH_LABELS
from wlvrit.variants import ENCODERS, VARIANTS, Variant

LABELS = tuple(ENGLISH_LABELS)
HEADLINE_VARIANT = VARIANTS["xlmr+tl+ase+lm"]


def _list_variant_names(voting: str | None, language_modelling: bool = False) -> list[str]:
    return [
        Variant(encoder, transfer, voting, language_modelling).name
        for encoder, transfer in product(ENCODERS, (False, True))
    ]


TABLES = {
    1: list(BASELINES),
    2: _list_variant_names(None),
    3: _list_variant_names("mse"),
    4: _list_variant_names("ase"),
    5: _list_variant_names("ase", True),
}
