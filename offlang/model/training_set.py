"""Labelled texts, grouped into near-duplicates once for all the splits of a training run."""

import hashlib
import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress, zip_longest
from typing import Any

import numpy as np

from common.data.group_splitter import GroupSplitter
from common.data.near_duplicates import Clusters, cluster_near_duplicates
from offlang.identity.insertion import Example
from offlang.model.corrections import apply_corrections, compute_repeat_count
from offlang.model.deduplication_keys import compute_key

logger = logging.getLogger("offlang")

# Among duplicates, a label is discarded if another one is at least this many times as frequent.
MAJORITY_RATIO = 3
_HASHED_PREFIX_LENGTH = 20
_TRUNCATION_PATTERN = re.compile(r"(?:…|\.\.\.)\s*(?:https?://\S+\s*)?$")
_TRUNCATION_SEARCH_LENGTH = 100
# The tags of a quotation in BBCode or HTML, which can name its author, and the sign of a hashtag.
_MARKUP_PATTERN = re.compile(r"\[/?quote\b[^\[\]]*\]|</?blockquote\b[^<>]*>|#", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The examples of a training run. Every attribute has one element per example.

    Attributes:
        texts: The raw texts.
        labels: Their labels.
        keys: Their deduplication keys.
        repeat_counts: How many times the estimator receives the example: 0 for a copy of another example, and
            more than 1 for a correction.
        splitter: The groups of near-duplicates.
    """

    texts: list[str]
    labels: list[Any]
    keys: list[str]
    repeat_counts: np.ndarray
    splitter: GroupSplitter

    @classmethod
    def build(
        cls, texts: list[str], labels: list[Any], min_groups_per_class: int, correction_count: int = 0
    ) -> "TrainingSet":
        """Group `texts`, and select the examples to train and to evaluate on.

        Args:
            texts: The raw texts.
            labels: One label per text.
            min_groups_per_class: If near-duplicates leave a class with fewer groups, as texts from one template do,
                only texts with equal keys are grouped.
            correction_count: The number of examples, at the end, that are corrections. They are never held out.
        """
        keys = list(map(compute_key, texts))
        key_to_id: dict[str, int] = {}
        key_ids = np.array([key_to_id.setdefault(key, len(key_to_id)) for key in keys])
        distinct_keys = list(key_to_id)

        def build_from_clusters(clusters: Clusters) -> "TrainingSet":
            corrected_labels, correction_indices = apply_corrections(texts, labels, key_ids, clusters, correction_count)
            is_trained, is_representative = _select_examples(texts, corrected_labels, key_ids, clusters)
            repeat_counts = is_trained.astype(int)
            repeat_counts[correction_indices] = compute_repeat_count(len(correction_indices), int(is_trained.sum()))
            group_hashes = _hash_groups(distinct_keys, clusters.representatives)[key_ids]
            splitter = GroupSplitter(group_hashes, is_representative, np.zeros(len(texts), bool))
            return cls(texts, corrected_labels, keys, repeat_counts, splitter).reserve_for_training(repeat_counts > 1)

        examples = build_from_clusters(_cluster_keys(texts, keys, key_ids))
        if min(examples.count_eligible_groups().values()) >= min_groups_per_class:
            return examples
        examples = build_from_clusters(Clusters(np.arange(len(distinct_keys)), np.zeros(len(distinct_keys), bool)))
        if min(examples.count_eligible_groups().values()) >= min_groups_per_class:
            logger.warning(
                "A class has fewer than %d groups of near-duplicates, so near-duplicates can be on both sides of a "
                "split, and the metrics are biased upwards. Add more varied comments.",
                min_groups_per_class,
            )
        return examples

    def count_eligible_groups(self) -> dict[Any, int]:
        """Return the number of groups per class that a split can hold out."""
        return self.splitter.count_eligible_groups(self.labels)

    def find_conflicts(self) -> list[list[int]]:
        """Return the indices of each set of examples with equal keys and different labels, alternating by label."""
        key_to_indices: dict[str, dict[Any, list[int]]] = {}
        for index, (key, label) in enumerate(zip(self.keys, self.labels, strict=True)):
            key_to_indices.setdefault(key, {}).setdefault(label, []).append(index)
        return [
            [index for indices in zip_longest(*label_to_indices.values()) for index in indices if index is not None]
            for label_to_indices in key_to_indices.values()
            if len(label_to_indices) > 1
        ]

    def take(self, indices: np.ndarray) -> "TrainingSet":
        """Return the examples at `indices`, in that order."""
        positions = indices.tolist()
        return TrainingSet(
            [self.texts[index] for index in positions],
            [self.labels[index] for index in positions],
            [self.keys[index] for index in positions],
            self.repeat_counts[indices],
            self.splitter.take(indices),
        )

    def reserve_for_training(self, is_reserved: np.ndarray) -> "TrainingSet":
        """Return a copy that does not hold out the examples in the mask `is_reserved`, nor their near-duplicates."""
        group_hashes = self.splitter.group_hashes
        is_training_only = self.splitter.is_training_only | np.isin(group_hashes, group_hashes[is_reserved])
        return replace(self, splitter=replace(self.splitter, is_training_only=is_training_only))

    def add_generated_examples(self, examples: list[Example]) -> "TrainingSet":
        """Return a copy with `examples`, which are never evaluated. One with a source joins the source's group."""
        source_indices = np.array([example.source_index for example in examples], int)
        sources, has_source = self.splitter.take(source_indices), source_indices >= 0
        splitter = GroupSplitter(
            np.concatenate([self.splitter.group_hashes, sources.group_hashes * has_source]),
            np.concatenate([self.splitter.is_representative, np.zeros(len(examples), bool)]),
            np.concatenate([self.splitter.is_training_only, sources.is_training_only | ~has_source]),
        )
        return TrainingSet(
            [*self.texts, *(example.text for example in examples)],
            [*self.labels, *(example.label for example in examples)],
            [*self.keys, *(compute_key(example.text) for example in examples)],
            np.concatenate([self.repeat_counts, np.ones(len(examples), int)]),
            splitter,
        )

    def apply_repeat_counts(self) -> "TrainingSet":
        """Return the examples that an estimator receives. Only the first repetition of each is representative."""
        indices = np.repeat(np.arange(len(self.texts)), self.repeat_counts)
        examples = self.take(indices)
        is_representative = examples.splitter.is_representative & (np.diff(indices, prepend=-1) > 0)
        splitter = replace(examples.splitter, is_representative=is_representative)
        return replace(examples, repeat_counts=np.ones(len(indices), int), splitter=splitter)


def _cluster_keys(texts: list[str], keys: list[str], key_ids: np.ndarray) -> Clusters:
    """Cluster the distinct keys by their shortest texts. Hashtags count here, as an edit can follow or cut them."""
    order = np.lexsort((np.array(list(map(len, texts))), key_ids))
    indices = order[np.diff(key_ids[order], prepend=-1) > 0].tolist()
    return cluster_near_duplicates(
        [_compute_key_without_markup(texts[index], keys[index]) for index in indices],
        np.array([bool(_TRUNCATION_PATTERN.search(texts[index][-_TRUNCATION_SEARCH_LENGTH:])) for index in indices]),
    )


def _compute_key_without_markup(text: str, key: str) -> str:
    """Return the key of `text` without quotation tags and hashtag signs, which is `key` if it has none."""
    plain_text, markup_count = _MARKUP_PATTERN.subn(" ", text)
    return compute_key(plain_text) if markup_count else key


def _select_examples(
    texts: list[str], labels: list[Any], key_ids: np.ndarray, clusters: Clusters
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks: one example per label among copies, and one per label among all near-duplicates."""
    group_ids = clusters.representatives[key_ids]
    source_ids = clusters.get_originals()[key_ids].tolist()
    label_counts = Counter(zip(key_ids.tolist(), labels, strict=True))
    vote_counts = np.array([label_counts[pair] for pair in zip(key_ids.tolist(), labels, strict=True)])
    max_vote_counts = np.zeros(len(clusters.representatives), int)
    np.maximum.at(max_vote_counts, key_ids, vote_counts)
    is_outvoted = MAJORITY_RATIO * vote_counts <= max_vote_counts[key_ids]
    remaining_labels = set(compress(labels, ~is_outvoted))
    is_outvoted &= np.array([label in remaining_labels for label in labels])  # Every class keeps an example.
    trained: dict[tuple[int, Any], int] = {}
    evaluated: dict[tuple[int, Any], int] = {}
    # Copies add markers to the original, so the shortest text with the representative's key is preferred.
    for index in np.lexsort((list(map(len, texts)), key_ids != group_ids)).tolist():
        if not is_outvoted[index]:
            trained.setdefault((source_ids[index], labels[index]), index)
            evaluated.setdefault((group_ids[index], labels[index]), index)
    indices = np.arange(len(texts))
    return np.isin(indices, list(trained.values())), np.isin(indices, list(evaluated.values()))


def _hash_groups(keys: list[str], representatives: np.ndarray) -> np.ndarray:
    """Return a hash of the group of each key: of its representative's prefix, which most edits preserve, if unique."""
    group_ids, inverse = np.unique(representatives, return_inverse=True)
    group_keys = [keys[index] for index in group_ids.tolist()]
    prefix_counts = Counter(key[:_HASHED_PREFIX_LENGTH] for key in group_keys)
    names = (prefix if prefix_counts[prefix := key[:_HASHED_PREFIX_LENGTH]] == 1 else key for key in group_keys)
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u8")[inverse]
