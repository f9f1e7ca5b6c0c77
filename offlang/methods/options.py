"""The input of a method's factory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offlang.methods.overrides import Overrides, Settings


@dataclass(frozen=True)
class MethodOptions:
    """The options of `offlang train`, and the classes of the training data.

    `checkpoint` is the user's choice, if any, and `default_checkpoint` the method's.
    """

    method: str
    classes: list[Any]
    positive: list[Any]
    checkpoint: str | Path | None
    default_checkpoint: str | None
    vectors: str | Path | None
    overrides: Overrides
    seed: int

    def apply_overrides(self, group: str, defaults: Settings, shared: bool = True) -> Settings:
        """Return `defaults` with the `--set` values of `group`. With `shared`, unqualified names apply too."""
        return self.overrides.apply(group, defaults, {}, shared)
