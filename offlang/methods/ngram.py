"""The default method: a linear SVM on TF-IDF features of hashed character and word n-grams."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from common.estimators.classifier import Examples, TextClassifier, convert_margins_to_probabilities
from common.seeds import DEFAULT_SEED
from common.validation import NON_NEGATIVE, POSITIVE, require_fields
from offlang.methods.hashing import BUCKETS, count_ngrams, stack_counts

_CONVERSION_BATCH_TEXTS = 256


@dataclass(frozen=True)
class NgramConfig:
    """The settings of an `NgramClassifier`.

    Attributes:
        characters: The maximum length of a character n-gram.
        words: The maximum length of a word n-gram. With 0, there are no word features.
        cost: The SVM's inverse regularization strength, `C`.
    """

    characters: int = 6
    words: int = 2
    cost: float = 0.5

    def __post_init__(self) -> None:
        require_fields(self, POSITIVE, "characters", "cost")
        require_fields(self, NON_NEGATIVE, "words")


class NgramClassifier(TextClassifier):
    """A linear SVM with balanced class weights. An n-gram whose bucket is empty in training is ignored.

    Args:
        settings: The n-gram lengths and the SVM's `C`.
        seed: The random seed of the SVM's solver.
    """

    def __init__(self, settings: NgramConfig = NgramConfig(), seed: int = DEFAULT_SEED) -> None:
        self.settings = settings
        self.seed = seed

    def clean(self, text: str) -> str:
        return " ".join(text.casefold().split())

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        from offlang.methods.linear_svm import fit_linear_svm

        features = stack_counts(self._iter_count_batches(training.texts))
        document_frequencies = np.zeros(BUCKETS, int)
        np.add.at(document_frequencies, features.indices, 1)  # `np.bincount` would copy the indices to int64.
        buckets = np.flatnonzero(document_frequencies)
        # With the frequent buckets first, most of the weights that the solver reads are in the CPU's cache.
        self.buckets_ = buckets[np.argsort(-document_frequencies[buckets], kind="stable")].astype(np.int32)
        text_count = features.shape[0]
        self.idf_ = (1 + np.log((1 + text_count) / (1 + document_frequencies[self.buckets_]))).astype(np.float32)
        self._build_column_index()
        features = self._convert_to_tfidf(features)
        self.weights_, self.biases_ = fit_linear_svm(features, training.targets, self.settings.cost, self.seed)

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        margins = np.concatenate(
            [self._compute_tfidf(counts) @ self.weights_ for counts in self._iter_count_batches(texts)]
        )
        return convert_margins_to_probabilities(margins + self.biases_)

    def _iter_count_batches(self, texts: list[str]) -> Iterator[sparse.coo_array]:
        return count_ngrams(texts, self.settings.characters, self.settings.words)

    def _build_column_index(self) -> None:
        """Map each bucket to a feature column. All unused buckets map to one extra column, whose IDF is 0."""
        self._bucket_to_column = np.full(BUCKETS, len(self.buckets_), np.int32)
        self._bucket_to_column[self.buckets_] = np.arange(len(self.buckets_))
        self._column_idf = np.append(self.idf_, np.float32(0))

    def _compute_tfidf(self, counts: sparse.coo_array) -> sparse.coo_array:
        """Return L2-normalized (texts, columns) TF-IDF features. A text is padded with spaces, so no row is empty."""
        columns = self._bucket_to_column.take(counts.col)
        values = (1 + np.log(counts.data)) * self._column_idf.take(columns)
        values /= np.sqrt(np.bincount(counts.row, values**2)).astype(np.float32).take(counts.row)
        return sparse.coo_array((values, (counts.row, columns)), shape=(counts.shape[0], len(self._column_idf)))

    def _convert_to_tfidf(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return the TF-IDF features of `counts`, whose arrays are overwritten, so that there is no second copy."""
        for start in range(0, counts.shape[0], _CONVERSION_BATCH_TEXTS):
            batch = self._compute_tfidf(counts[start : start + _CONVERSION_BATCH_TEXTS].tocoo(copy=False))
            entries = slice(counts.indptr[start], counts.indptr[start] + batch.nnz)
            counts.data[entries], counts.indices[entries] = batch.data, batch.col
        shape = counts.shape[0], len(self._column_idf)
        return sparse.csr_array((counts.data, counts.indices, counts.indptr), shape=shape)

    def get_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "characters": self.settings.characters,
            "words": self.settings.words,
            "buckets": self.buckets_,
            "idf": self.idf_,
            "weights": self.weights_,
            "biases": self.biases_,
        }

    @classmethod
    def from_state(cls, classes: list[Any], characters: int, words: int, **arrays: np.ndarray) -> Self:
        self = cls(NgramConfig(characters, words))
        self.classes_, self.buckets_, self.idf_ = np.array(classes), arrays["buckets"], arrays["idf"]
        self.weights_, self.biases_ = arrays["weights"], arrays["biases"]
        self._build_column_index()
        return self
