"""Domain adaptation: masked language modelling on the training texts, before fine-tuning."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import clone

from common import progress
from common.estimators.classifier import Examples, TextClassifier
from common.seeds import DEFAULT_SEED
from common.transformer.settings import MaskedLMConfig
from wlvrit.language import adapt_language
from wlvrit.settings import LANGUAGE_MODELLING

ADAPTATION_TIME_FRACTION = 0.35


class DomainAdaptedClassifier(TextClassifier):
    """Continues the pretraining of the base checkpoint on the training texts, and then fine-tunes from the result.

    Args:
        classifier: An unfitted transformer classifier, or a self-ensemble of one. Its `start` is the base checkpoint.
        settings: The hyperparameters of masked language modelling.
        seed: The random seed of masked language modelling.
    """

    def __init__(
        self, classifier: TextClassifier, settings: MaskedLMConfig = LANGUAGE_MODELLING, seed: int = DEFAULT_SEED
    ) -> None:
        self.classifier = classifier
        self.settings = settings
        self.seed = seed

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        parameter_name, base_checkpoint = next(
            (name, value) for name, value in self.classifier.get_params().items() if name.endswith("start")
        )
        temporary_directory = tempfile.TemporaryDirectory(prefix="offlang-")
        adapted_checkpoint = Path(temporary_directory.name, "adapted")
        with progress.use_span(0, ADAPTATION_TIME_FRACTION):
            adapt_language(base_checkpoint, training.texts, adapted_checkpoint, self.settings, self.seed)
        self.classifier_ = clone(self.classifier).set_params(**{parameter_name: adapted_checkpoint})
        # The classifier still reads the checkpoint after `fit`, so the directory must live as long as it does.
        self.classifier_._temporary_directory = temporary_directory
        with progress.use_span(ADAPTATION_TIME_FRACTION, 1):
            self.classifier_.fit(*self._decode_examples(training), validation and self._decode_examples(validation))

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return self.classifier_.predict_proba(texts)

    def get_inference_estimator(self) -> TextClassifier:
        return self.classifier_
