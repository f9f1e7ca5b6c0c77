"""The three bag-of-words models of Table 1."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from common.errors import InputError
from common.estimators.classifier import Examples, TextClassifier, convert_margins_to_probabilities
from common.seeds import DEFAULT_SEED
from wlvrit.cleaning import clean_for_counting
from wlvrit.settings import BASELINES, BaselineSettings
from wlvrit.wordnet import require_wordnet

MODELS: dict[str, Callable[..., Any]] = {
    "naive-bayes": lambda seed, **settings: MultinomialNB(**settings),
    "svm": lambda seed, **settings: SGDClassifier(loss="hinge", tol=None, **settings),
    "random-forest": lambda seed, **settings: RandomForestClassifier(random_state=seed, n_jobs=-1, **settings),
}


class BaselineClassifier(TextClassifier):
    """A scikit-learn classifier on bag-of-words counts.

    Tokenization is scikit-learn's default, as in the paper, which splits Indic words at vowel signs.
    The SVM's probabilities are a softmax of its margins, and are not calibrated.

    Args:
        model: A key of `MODELS`.
        lemmatise: Whether to lemmatize English words, which needs WordNet.
        seed: The seed of the random forest. The SVM's seed is in its settings.
        settings: The hyperparameters of `model`. None selects the paper's.
    """

    def __init__(
        self, model: str, lemmatise: bool = True, seed: int = DEFAULT_SEED, settings: BaselineSettings | None = None
    ) -> None:
        self.model = model
        self.lemmatise = lemmatise
        self.seed = seed
        self.settings = settings

    def clean(self, text: str) -> str:
        return clean_for_counting(text, self.lemmatise)

    def _clean_texts(self, texts: Any) -> list[str]:
        if self.lemmatise:
            require_wordnet()
        return super()._clean_texts(texts)

    def _create_vectorizer(self) -> CountVectorizer:
        return CountVectorizer()

    def _create_model(self) -> Any:
        if self.model not in MODELS:
            raise InputError(f"`model` must be one of {', '.join(MODELS)}. Received: {self.model!r}")
        return MODELS[self.model](self.seed, **asdict(self.settings or BASELINES[self.model]))

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        if not any(training.texts):
            raise InputError(f"{self.model} needs word counts, but all texts are empty after cleaning.")
        self.pipeline_ = make_pipeline(self._create_vectorizer(), self._create_model()).fit(*training)

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        if hasattr(self.pipeline_, "predict_proba"):
            return self.pipeline_.predict_proba(texts)
        return convert_margins_to_probabilities(self.pipeline_.decision_function(texts))
