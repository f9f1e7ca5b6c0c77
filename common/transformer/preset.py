"""The base class of each paper's transformer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from common.seeds import DEFAULT_SEED
from common.transformer.classifier import TransformerClassifier
from common.transformer.settings import FineTuningConfig


class PresetTransformerClassifier(TransformerClassifier):
    """A `TransformerClassifier` whose `settings` default to the subclass's `default_settings`."""

    default_settings: ClassVar[FineTuningConfig]

    def __init__(
        self,
        start: str | Path,
        settings: FineTuningConfig | None = None,
        seed: int = DEFAULT_SEED,
        label_map: Mapping[Any, str] | None = None,
    ) -> None:
        super().__init__(start, self.default_settings if settings is None else settings, seed, label_map)
