"""A log-linear blend of a transformer and an n-gram model, weighted on validation data."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from common import progress
from common.data.group_splitter import GroupSplitter
from common.data.splits import Split, create_grouped_folds
from common.estimators.calibration import Calibration
from common.estimators.classifier import Examples, HeldOutFold, TextClassifier
from common.seeds import DEFAULT_SEED, derive_seed
from common.text import get_deduplication_key
from offlang.best import BlendConfig

_CANDIDATE_WEIGHTS = np.arange(1, 20) / 20
TRAINING_TIME_FRACTION = 0.95


class LogLinearPool(NamedTuple):
    """A weighted geometric mean of two models' calibrated probabilities.

    Attributes:
        calibrations: The calibration of each model.
        share: The weight of the first model. The second has `1 - share`.
    """

    calibrations: list[Calibration]
    share: float

    @classmethod
    def fit(cls, targets: np.ndarray, member_probabilities: np.ndarray, share: float | None = None) -> Self:
        """Fit the calibrations and the weight on examples that neither model was trained on.

        Args:
            targets: The class index of each example.
            member_probabilities: The (2, examples, classes) probabilities of the two models.
            share: A fixed weight for the first model. With None, the maximum a posteriori weight is used.

        Returns:
            The fitted pool.
        """
        calibrations = [Calibration.fit(targets, probabilities) for probabilities in member_probabilities]

        def compute_log_posterior(weight: float) -> float:
            likelihoods = cls(calibrations, weight).apply(member_probabilities)[np.arange(len(targets)), targets]
            # The second term is a Beta(2, 2) prior, which keeps the weight near 0.5 when there are few examples.
            return np.log(likelihoods).sum() + np.log(weight * (1 - weight))

        return cls(calibrations, float(max(_CANDIDATE_WEIGHTS, key=compute_log_posterior)) if share is None else share)

    def apply(self, member_probabilities: np.ndarray) -> np.ndarray:
        """Return the pooled (texts, classes) probabilities for the (2, texts, classes) `member_probabilities`."""
        first_logits, second_logits = (
            calibration.compute_log_probabilities(probabilities)
            for calibration, probabilities in zip(self.calibrations, member_probabilities, strict=True)
        )
        return softmax(self.share * first_logits + (1 - self.share) * second_logits, axis=1)


class BlendedClassifier(TextClassifier):
    """Combines a transformer and an n-gram model with a `LogLinearPool` that is fitted on validation data.

    Without `validation`, `fit` holds out one fold, and `ngram` is then fitted again on all examples.

    Args:
        transformer: The unfitted transformer classifier.
        ngram: The unfitted n-gram classifier.
        settings: The fold count, and an optional fixed transformer weight.
        seed: The random seed of the validation split.
        splitter: The groups of the training examples. With None, only duplicates are grouped.
    """

    holds_out_examples = True

    def __init__(
        self,
        transformer: TextClassifier,
        ngram: TextClassifier,
        settings: BlendConfig = BlendConfig(),
        seed: int = DEFAULT_SEED,
        splitter: GroupSplitter | None = None,
    ) -> None:
        self.transformer = transformer
        self.ngram = ngram
        self.settings = settings
        self.seed = seed
        self.splitter = splitter

    def clean(self, text: str) -> str:
        """Return `text` with the transformer's cleaning, so that segments and attributions apply to both members."""
        return self.transformer.clean(text)

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray | None:
        return self.transformer_.compute_length_ratios(texts)

    def get_held_out_folds(self) -> list[HeldOutFold]:
        return self._held_out_folds

    def get_summary(self) -> dict[str, Any]:
        return {"transformer_share": self.pool_.share, **self.transformer_.get_summary()}

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        self._held_out_folds: list[HeldOutFold] = []
        if validation:
            self._fit_members(training, validation)
            return
        train_indices, validation_indices = create_validation_split(
            *self._decode_examples(training), self.settings, self.seed, self.splitter
        )
        self._fit_members(training.take(train_indices), training.take(validation_indices))
        self._held_out_folds = [HeldOutFold(validation_indices, copy.copy(self))]
        self.ngram_ = clone(self.ngram).fit(*self._decode_examples(training))

    def _fit_members(self, training: Examples, validation: Examples) -> None:
        self.ngram_ = clone(self.ngram).fit(*self._decode_examples(training))
        with progress.use_span(0, TRAINING_TIME_FRACTION):
            self.transformer_ = clone(self.transformer).fit(*self._decode_examples(training))
        with progress.use_span(TRAINING_TIME_FRACTION, 1):
            member_probabilities = self._predict_member_proba(validation.texts)
        self.pool_ = LogLinearPool.fit(validation.targets, member_probabilities, self.settings.share)

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        return self.pool_.apply(self._predict_member_proba(texts))

    def _predict_member_proba(self, texts: list[str]) -> np.ndarray:
        return np.array([self.transformer_.predict_proba(texts), self.ngram_.predict_proba(texts)])

    def get_state(self) -> dict[str, Any]:
        return {
            "transformer": self.transformer_,
            "ngram": self.ngram_,
            "calibrations": [[calibration.scales, calibration.biases] for calibration in self.pool_.calibrations],
            "share": self.pool_.share,
        }

    @classmethod
    def from_state(cls, transformer: TextClassifier, ngram: TextClassifier, calibrations: Any, share: float) -> Self:
        self = cls(transformer, ngram)
        self.transformer_, self.ngram_, self.classes_ = transformer, ngram, ngram.classes_
        self.pool_ = LogLinearPool([Calibration(scales, biases) for scales, biases in calibrations], share)
        return self


def create_validation_split(
    texts: list[str], labels: list[Any], settings: BlendConfig, seed: int, splitter: GroupSplitter | None = None
) -> Split:
    """Return the train and validation indices of `texts`: one fold of `settings.validation_parts`, drawn with `seed`.

    The split is stratified by `labels`, and keeps the groups of `splitter` together, or else duplicates.
    """
    if splitter:
        return splitter.create_folds(labels, settings.validation_parts, derive_seed(seed, "blend"))[0]
    return create_grouped_folds(
        list(map(get_deduplication_key, texts)), labels, settings.validation_parts, derive_seed(seed, "blend")
    )[0]
