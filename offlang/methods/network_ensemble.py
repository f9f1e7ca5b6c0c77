"""A k-fold ensemble of one BRUMS network, for `offlang train`."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from common import progress
from common.data.group_splitter import GroupSplitter
from common.data.splits import Split, create_grouped_folds
from common.estimators.classifier import Examples, TextClassifier
from common.estimators.ensemble import Ensemble
from common.seeds import DEFAULT_SEED
from common.text import get_deduplication_key

VECTORS_TIME_FRACTION = 0.4


class NetworkEnsemble(Ensemble):
    """An `Ensemble` of a `NetworkClassifier` whose members share word vectors and `max_length`.

    It takes the parameters of `Ensemble`. The groups of `splitter`, or else duplicates, are assigned to the same fold.
    """

    def __init__(
        self,
        classifier: TextClassifier,
        folds: int = 5,
        seed: int = DEFAULT_SEED,
        splitter: GroupSplitter | None = None,
    ) -> None:
        super().__init__(classifier, folds, seed)
        self.splitter = splitter

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        network: Any = self.classifier
        cleaned_texts = list(map(network.clean, training.texts))
        settings = replace(network.settings, max_length=network.infer_max_length(cleaned_texts))
        with progress.use_span(0, VECTORS_TIME_FRACTION):
            self.vectors_ = network.build_word_vectors(cleaned_texts)
        with progress.use_span(VECTORS_TIME_FRACTION, 1):
            self._fit_members(clone(network).set_params(vectors=self.vectors_, settings=settings), training)

    def _create_folds(self, training: Examples) -> list[Split]:
        if self.splitter:
            return self.splitter.create_folds(training.targets.tolist(), self.folds, self.seed)
        return create_grouped_folds(
            list(map(get_deduplication_key, training.texts)), training.targets.tolist(), self.folds, self.seed
        )

    def get_state(self) -> dict[str, Any]:
        return {"members": self.members_, "vectors": self.vectors_}

    @classmethod
    def from_state(cls, members: list[TextClassifier], vectors: Any) -> Self:
        self = cls(members[0], len(members))
        self.members_, self.vectors_, self.classes_ = members, vectors, members[0].classes_
        for member in members:
            member.vectors_ = vectors
        return self
