import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from common.errors import DivergedError, InputError
from common.estimators.classifier import TextClassifier
from common.estimators.ensemble import average_probabilities, vote_by_majority
from common.seeds import derive_seed
from wlvrit.self_ensemble import SelfEnsemble
from wlvrit.settings import Selection

TEXTS = [f"{label} {index}" for label in ("kind", "rude") for index in range(20)] * 2
LABELS = [text.split()[0] for text in TEXTS]


class StubClassifier(TextClassifier):
    """Predicts correctly, unless `failing_seeds` has its seed (it collapses) or its negated seed (it diverges).

    For the text "ambiguous", it predicts `probability_by_seed[seed]`.
    """

    def __init__(self, probability_by_seed=None, failing_seeds=(), seed=0):
        self.probability_by_seed = probability_by_seed
        self.failing_seeds = failing_seeds
        self.seed = seed

    def _fit(self, training, validation):
        if -self.seed in self.failing_seeds:
            raise DivergedError
        self.training_texts_, self.validation_texts_ = set(training.texts), frozenset(validation.texts)

    def _predict_proba(self, texts):
        has_converged = self.seed not in self.failing_seeds
        rude_probabilities = np.array(
            [
                self.probability_by_seed[self.seed] if text == "ambiguous" else has_converged * ("rude" in text)
                for text in texts
            ]
        )
        return np.c_[1 - rude_probabilities, rude_probabilities]


def derive_member_seed(member, attempt=0):
    return derive_seed(7, "member", member, attempt)


def test_one_confident_member_decides_average_voting_but_not_majority_voting():
    classifier = StubClassifier({derive_member_seed(0): 0.4, derive_member_seed(1): 0.45, derive_member_seed(2): 0.95})
    majority_ensemble, average_ensemble = (
        SelfEnsemble(classifier, voting, seed=7).fit(TEXTS, LABELS) for voting in ("majority", "average")
    )
    assert [ensemble.predict(["ambiguous"])[0] for ensemble in (majority_ensemble, average_ensemble)] == [
        "kind",
        "rude",
    ]
    assert average_ensemble.predict_proba(["ambiguous"])[0] == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize("member_count", [1, 2, 3, 4])
def test_vote_by_majority_breaks_ties_by_mean_probability(member_count):
    probabilities = np.random.default_rng(0).dirichlet([0.3] * 3, size=(member_count, 500))
    votes = np.eye(3)[probabilities.argmax(2)].sum(0)
    tie_break_scores = np.where(votes == votes.max(1, keepdims=True), average_probabilities(probabilities), -1)
    assert (vote_by_majority(probabilities).argmax(1) == tie_break_scores.argmax(1)).all()
    np.testing.assert_allclose(vote_by_majority(probabilities).sum(1), 1)


def test_members_have_distinct_splits_that_do_not_separate_duplicates():
    members = [member.model for member in SelfEnsemble(StubClassifier()).fit(TEXTS, LABELS).members_]
    assert len({member.validation_texts_ for member in members}) == 3
    for member in members:
        assert (len(member.validation_texts_), len(member.training_texts_)) == (4, 36)


def test_fit_retries_a_collapsed_member_with_its_next_seed(caplog):
    caplog.set_level("INFO", "offlang")
    ensemble = SelfEnsemble(
        StubClassifier(failing_seeds=[derive_member_seed(1, 0), derive_member_seed(1, 1)]), seed=7
    ).fit(TEXTS, LABELS)
    seeds = [member["seeds"] for member in ensemble.get_summary()["members"]]
    assert seeds == [
        [derive_member_seed(0)],
        [derive_member_seed(1, attempt) for attempt in range(3)],
        [derive_member_seed(2)],
    ]
    assert not ensemble.collapsed_
    assert [(message[:8], message[-7:]) for message in caplog.messages] == [
        ("Member 2", "2 of 3."),
        ("Member 2", "3 of 3."),
    ]


def test_fit_warns_if_a_member_collapses_in_every_attempt():
    ensemble = SelfEnsemble(
        StubClassifier(failing_seeds=[derive_member_seed(1, 0), derive_member_seed(1, 1)]),
        selection=Selection(attempts=2),
        seed=7,
    )
    with pytest.warns(ConvergenceWarning, match="one class"):
        ensemble.fit(TEXTS, LABELS)
    assert [member["collapsed"] for member in ensemble.get_summary()["members"]] == [False, True, False]
    assert ensemble.collapsed_


@pytest.mark.parametrize(
    ("options", "example_count", "expected_message"),
    [({"voting": "mse"}, 80, "majority, average"), ({"members": 0}, 80, "above 0"), ({}, 25, "One class has 5")],
)
def test_fit_rejects_an_invalid_configuration(options, example_count, expected_message):
    with pytest.raises(InputError, match=expected_message):
        SelfEnsemble(StubClassifier(), **options).fit(TEXTS[:example_count], LABELS[:example_count])


def test_fit_retries_after_divergence_and_raises_on_the_last_attempt():
    classifier = StubClassifier(failing_seeds=[-derive_member_seed(0, 0)])
    assert SelfEnsemble(classifier, seed=7).fit(TEXTS, LABELS).members_[0].seeds == [
        derive_member_seed(0, 0),
        derive_member_seed(0, 1),
    ]
    with pytest.raises(DivergedError):
        SelfEnsemble(classifier, selection=Selection(attempts=1), seed=7).fit(TEXTS, LABELS)


def test_fit_rejects_a_string_as_classifier():
    with pytest.raises(InputError, match="instance of TextClassifier"):
        SelfEnsemble("adapted").fit(TEXTS, LABELS)
