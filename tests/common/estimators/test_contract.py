"""The contract that every `TextClassifier` must satisfy."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from brums.settings import NetworkTraining
from common.errors import InputError
from common.estimators.decision import Decision
from common.estimators.ensemble import Ensemble
from common.transformer.settings import FineTuningConfig
from experiments.stages.estimators import BASELINES, PAPER_ESTIMATORS
from tests.support import create_toy_task

TEXTS, LABELS = create_toy_task(96)
TEST_TEXTS, TEST_LABELS = create_toy_task(30, seed=1)
ESTIMATOR_NAMES = [
    pytest.param(name, marks=pytest.mark.slow) if name in ("random-forest", "cnn-2d", "xlmr") else name
    for name in (*BASELINES, "cnn-2d", "bert", "xlmr")
]


@pytest.fixture(scope="module", params=ESTIMATOR_NAMES)
def fitted_classifier(request, checkpoints, toy_vectors):
    name = request.param
    if name in BASELINES:
        options = {"lemmatise": False}
    elif name == "cnn-2d":
        settings = NetworkTraining(learning_rate=1e-2, batch_size=8, epochs=8)
        options = {"vectors": toy_vectors, "settings": settings}
    else:
        checkpoint = checkpoints["bert" if name == "bert" else "xlm-roberta"]
        options = {"start": checkpoint, "settings": FineTuningConfig(3e-3, 8, 8, 0.1, 0.0)}
    classifier = PAPER_ESTIMATORS[name](**options)
    if name == "cnn-2d":
        classifier = Decision(Ensemble(classifier, folds=2), positive="rude")
    return classifier.fit(pd.Series(TEXTS, index=range(100, 196)), np.array(LABELS))


def test_classifier_learns_and_predicts_the_original_labels(fitted_classifier):
    assert fitted_classifier.classes_.tolist() == ["kind", "rude"]
    assert fitted_classifier.score(TEST_TEXTS, TEST_LABELS) >= 0.9


def test_predict_proba_is_normalized_and_independent_of_the_batch(fitted_classifier):
    texts = ["", " ", "idiot", "@user http://example.org", "[SEP] <pad> 😀 മ", "lovely film " * 500]
    probabilities = fitted_classifier.predict_proba(texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(6), atol=1e-5)
    np.testing.assert_allclose(probabilities, [fitted_classifier.predict_proba([text])[0] for text in texts], atol=1e-5)
    assert fitted_classifier.predict_proba([]).shape == (0, 2)
    assert len(fitted_classifier.predict([])) == 0


def test_clone_keeps_the_parameters_and_is_not_fitted(fitted_classifier):
    assert repr(clone(fitted_classifier)) == repr(fitted_classifier)
    with pytest.raises(NotFittedError):
        clone(fitted_classifier).predict(["film"])


def test_get_summary_round_trips_through_json(fitted_classifier):
    assert json.loads(json.dumps(fitted_classifier.get_summary())) == fitted_classifier.get_summary()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("one string", ["a", "b"]), "list of strings"),
        ((["fine", None], ["a", "b"]), "None at index 1"),
        ((["one"], ["a", "b"]), "1 texts and 2 labels"),
        ((["one", "two"], ["a", "a"]), "at least two classes"),
        ((["one", "two", "three"], ["a", "b", None]), "missing at index 2"),
        ((["one", "two", "three"], ["a", "b", float("nan")]), "missing at index 2"),
        ((["one", "two"], ["a", "b"], (["three"], ["c"])), "among the training classes"),
    ],
)
def test_fit_rejects_invalid_input(fitted_classifier, arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        clone(fitted_classifier).fit(*arguments)
