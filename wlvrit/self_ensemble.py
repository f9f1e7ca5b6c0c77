"""Section 3.2: the majority-class (MSE) and average (ASE) self-ensembles."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from common import progress
from common.data.group_splitter import GroupSplitter
from common.data.splits import split_by_group, split_examples
from common.errors import DivergedError, InputError
from common.estimators.classifier import Examples, TextClassifier
from common.estimators.ensemble import VOTING
from common.seeds import DEFAULT_SEED, derive_seed
from common.validation import require_type
from wlvrit.settings import EnsembleConfig, Selection

logger = logging.getLogger("offlang")


class Member(NamedTuple):
    """One member of a `SelfEnsemble`.

    Attributes:
        model: The fitted classifier.
        seeds: The seed of each training attempt. Every attempt but the last diverged or collapsed.
        collapsed: Whether `model` predicts a single class on its validation split.
    """

    model: Any
    seeds: list[int]
    collapsed: bool

    def get_summary(self) -> dict[str, Any]:
        """Return the model's training summary with `seeds` and `collapsed`."""
        return {"seeds": self.seeds, "collapsed": self.collapsed, **self.model.get_summary()}


class SelfEnsemble(TextClassifier):
    """An ensemble of clones of `classifier` that differ in seed and validation split.

    Each member holds out its own validation split of the training texts, so the `validation` argument of `fit` is
    unused.

    Args:
        classifier: The classifier to clone. It must have a `seed` parameter.
        voting: "majority" (hard voting, the paper's MSE) or "average" (soft voting, ASE).
        members: The number of members.
        selection: Each member's validation fraction and maximum number of training attempts.
        seed: The seed from which each member's split and seeds are derived.
        splitter: The groups of the training examples. With None, the members use the paper's splits.

    Attributes:
        members_: The fitted `Member` records.
        collapsed_: Whether any member still predicts a single class on its validation split after its last attempt.
    """

    def __init__(
        self,
        classifier: TextClassifier,
        voting: str = "average",
        members: int = EnsembleConfig.members,
        selection: Selection = Selection(),
        seed: int = DEFAULT_SEED,
        splitter: GroupSplitter | None = None,
    ) -> None:
        self.classifier = classifier
        self.voting = voting
        self.members = members
        self.selection = selection
        self.seed = seed
        self.splitter = splitter

    def get_summary(self) -> dict[str, Any]:
        return {"collapsed": self.collapsed_, "members": [member.get_summary() for member in self.members_]}

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        require_type("classifier", self.classifier, TextClassifier)
        if self.voting not in VOTING:
            raise InputError(f"`voting` must be one of {', '.join(VOTING)}. Received: {self.voting!r}")
        member_count, labels = EnsembleConfig(self.members).members, self.classes_[training.targets].tolist()
        self.members_: list[Member] = []
        for index in range(member_count):
            with progress.use_span(index / member_count, (index + 1) / member_count):
                member = fit_member(
                    self.classifier, training.texts, labels, index, self.selection, self.seed, self.splitter
                )
            self.members_.append(member)
        self.collapsed_ = any(member.collapsed for member in self.members_)
        if self.collapsed_:
            message = f"A member still predicts only one class after {self.selection.attempts} attempts."
            warnings.warn(f"{message} Try more epochs or another learning rate.", ConvergenceWarning, stacklevel=3)

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        member_probabilities = []
        for index, member in enumerate(self.members_):
            with progress.use_span(index / len(self.members_), (index + 1) / len(self.members_)):
                member_probabilities.append(member.model.predict_proba(texts))
        return VOTING[self.voting](member_probabilities)

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray | None:
        return self.members_[0].model.compute_length_ratios(texts)

    def get_state(self) -> dict[str, Any]:
        return {"voting": self.voting, "members": [member.model for member in self.members_]}

    @classmethod
    def from_state(cls, voting: str, members: list[TextClassifier]) -> Self:
        self = cls(members[0], voting, len(members))
        self.classes_, self.members_ = members[0].classes_, [Member(model, [], False) for model in members]
        return self


def fit_member(
    classifier: TextClassifier,
    texts: Sequence[str],
    labels: Sequence[Any],
    member_index: int,
    selection: Selection,
    seed: int,
    splitter: GroupSplitter | None = None,
) -> Member:
    """Fit one member, and retry with a new seed if it diverges or predicts one class on its validation split.

    Args:
        classifier: The classifier to clone.
        texts: The raw texts, from which the validation split is held out.
        labels: One label per text.
        member_index: The index of the member, which selects its split and seeds.
        selection: The validation fraction and the maximum number of attempts.
        seed: The ensemble's seed.
        splitter: The groups of `texts`, or None for the paper's split.

    Returns:
        The member from the last attempt.

    Raises:
        DivergedError: The last attempt diverged.
    """
    split_seed = derive_seed(seed, "validation", member_index)
    if splitter:
        split = splitter.create_folds(labels, max(2, round(1 / selection.validation_share)), split_seed)[0]
    else:
        # Texts that are equal after cleaning are duplicates to the model.
        cleaned_texts = [classifier.clean(text) for text in texts]
        split = split_by_group(cleaned_texts, labels, selection.validation_share, split_seed)
    training, validation = split_examples(texts, labels, split)

    seeds = []
    for attempt in range(selection.attempts):
        if attempt:
            logger.info(
                f"Member {member_index + 1} diverged or predicts one class. Retrying with a new seed: "
                f"attempt {attempt + 1} of {selection.attempts}."
            )
        seeds.append(derive_seed(seed, "member", member_index, attempt))
        model = clone(classifier).set_params(seed=seeds[-1])
        try:
            model.fit(*training, validation=validation)
            with progress.use_span(1, 1):
                collapsed = len(set(model.predict(validation[0]))) == 1
        except DivergedError:
            if len(seeds) == selection.attempts:
                raise
            continue
        if not collapsed:
            break
    return Member(model, seeds, collapsed)
