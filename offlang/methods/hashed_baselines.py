"""The bag-of-words baselines of WLV-RIT's Table 1, with hashed words and a tokenizer for any script."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
import regex
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils import murmurhash3_32

from common.seeds import DEFAULT_SEED
from common.text import UNSPACED_SCRIPTS, WORD
from offlang.methods.sklearn_serialization import convert_to_arrays, restore_from_arrays
from wlvrit.baselines import BaselineClassifier
from wlvrit.settings import BaselineSettings

_WORD_PATTERN = regex.compile(WORD)
_UNSPACED_CHARACTER = regex.compile(rf"{UNSPACED_SCRIPTS}\p{{M}}*")


class WholeWordBaseline(BaselineClassifier):
    """A baseline whose tokenizer keeps vowel signs inside their words, and whose vocabulary holds only word hashes.

    It does not lemmatise, so that a saved model does not require WordNet. In a script without spaces, such as
    Chinese, each character is a word.

    Args:
        model: "naive-bayes", "svm" or "random-forest".
        seed: The random seed of the estimator.
        settings: Its hyperparameters. The default is the paper's.
    """

    splits_unspaced_text = True

    def __init__(self, model: str, seed: int = DEFAULT_SEED, settings: BaselineSettings | None = None) -> None:
        super().__init__(model, False, seed, settings)

    def clean(self, text: str) -> str:
        if self.splits_unspaced_text and not text.isascii():
            text = _UNSPACED_CHARACTER.sub(r" \g<0> ", text)
        return " ".join(_WORD_PATTERN.findall(text.lower()))

    def _create_vectorizer(self, vocabulary: list[int] | None = None) -> CountVectorizer:
        return CountVectorizer(analyzer=_hash_words, vocabulary=vocabulary)

    def get_state(self) -> dict[str, Any]:
        vectorizer, estimator = self.pipeline_
        word_hashes = np.array(sorted(vectorizer.vocabulary_, key=vectorizer.vocabulary_.get), np.int32)
        return {
            "classes": self.classes_.tolist(),
            "model": self.model,
            "splits_unspaced_text": self.splits_unspaced_text,
            "words": word_hashes,
            **convert_to_arrays(estimator),
        }

    @classmethod
    def from_state(
        cls, classes: list[Any], model: str, splits_unspaced_text: bool, words: np.ndarray, **arrays: np.ndarray
    ) -> Self:
        self = cls(model)
        self.classes_, self.splits_unspaced_text = np.array(classes), splits_unspaced_text
        estimator = restore_from_arrays(self._create_model(), len(words), len(classes), arrays)
        self.pipeline_ = make_pipeline(self._create_vectorizer(words.tolist()), estimator)
        return self


_hash_word = lru_cache(maxsize=100_000)(murmurhash3_32)


def _hash_words(text: str) -> list[int]:
    return list(map(_hash_word, text.split()))
