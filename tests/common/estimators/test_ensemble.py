import numpy as np
import pytest

from common.errors import InputError
from common.estimators.classifier import TextClassifier
from common.estimators.decision import Decision
from common.estimators.ensemble import Ensemble


class StubClassifier(TextClassifier):
    """Parses the first class's probability from the text, and predicts 1 for a training text."""

    def __init__(self, seed=0):
        self.seed = seed

    def _fit(self, training, validation):
        self.training_texts_, self.validation_texts_ = set(training.texts), set(validation.texts)

    def _predict_proba(self, texts):
        scores = np.array([1.0 if text in self.training_texts_ else float(text) for text in texts])
        return np.c_[scores, 1 - scores]


TEXTS = [str(score / 100) for score in (*range(1, 16), *range(25, 30))]
LABELS = ["NOT"] * 15 + ["HOF"] * 5


def test_ensemble_holds_out_each_example_from_exactly_one_member():
    ensemble = Ensemble(StubClassifier()).fit(TEXTS, LABELS)
    assert sorted(text for member in ensemble.members_ for text in member.validation_texts_) == sorted(TEXTS)
    assert len({member.seed for member in ensemble.members_}) == 5
    assert ensemble.oof_probabilities_[:, 0].tolist() == [float(text) for text in TEXTS]
    assert ensemble.predict_proba(["0.01"])[0, 0] == pytest.approx((4 + 0.01) / 5)


def test_decision_selects_the_threshold_on_oof_probabilities_of_the_positive_label():
    decision = Decision(Ensemble(StubClassifier()), positive="HOF").fit(TEXTS, LABELS)
    assert decision.threshold_.value == pytest.approx(0.2)
    assert decision.predict(["0.19", "0.21"]).tolist() == ["NOT", "HOF"]


def test_decision_selects_the_threshold_on_validation_examples_if_given():
    decision = Decision(StubClassifier(), positive="HOF").fit(TEXTS, LABELS, (["0.6", "0.8"], ["NOT", "HOF"]))
    assert decision.threshold_.value == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("classifier", "expected_message"),
    [
        (Decision(Ensemble(StubClassifier()), positive="OFF"), "must be a proper subset of the classes"),
        (Decision(StubClassifier(), positive="HOF"), "needs held-out examples"),
        (Ensemble(StubClassifier(), folds=6), "One class has 5"),
    ],
)
def test_fit_rejects_an_invalid_configuration(classifier, expected_message):
    with pytest.raises(InputError, match=expected_message):
        classifier.fit(TEXTS, LABELS)
