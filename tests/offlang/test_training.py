import numpy as np
import pandas as pd
import pytest

import offlang
from common.estimators.decision import Decision
from offlang.model.labels import canonicalize_labels, find_positive_labels
from offlang.report.scorecard import collect_warnings
from tests.support import create_varied_task


def create_noisy_task(row_count, seed, positive_rates=(0.05, 0.3, 0.6, 0.97)):
    """Return texts and labels. Each text has a keyword that determines its positive rate, and a unique word."""
    random = np.random.default_rng(seed)
    keyword_indices = random.integers(len(positive_rates), size=row_count)
    texts = [f"{['mild', 'odd', 'sharp', 'vile'][index]} {random.integers(1e9):x}" for index in keyword_indices]
    return texts, np.where(random.random(row_count) < np.array(positive_rates)[keyword_indices], "OFF", "NOT").tolist()


def test_train_keeps_duplicates_in_one_split():
    texts, labels = create_noisy_task(200, 0, positive_rates=(0.5,) * 4)
    duplicates = [
        variant for text in texts for variant in (text, text.upper(), f"@user {text}", f"{text} https://t.co/x")
    ]
    description = offlang.train(duplicates, np.repeat(labels, 4)).description_
    assert description["held_out"]["macro_f1"] < 0.65
    assert (description["rows"], description["held_out"]["n"]) == (800, pytest.approx(40, abs=1))


def test_train_evaluates_on_examples_excluded_from_fit(monkeypatch):
    fit_calls, original_fit = [], Decision.fit

    def record_fit(self, texts, *arguments):
        fit_calls.append((self, set(texts)))
        return original_fit(self, texts, *arguments)

    monkeypatch.setattr(Decision, "fit", record_fit)
    texts, labels = create_noisy_task(300, 0)
    metrics = offlang.train(texts, labels).description_["held_out"]
    (evaluated_estimator, training_texts), (_, refit_texts) = fit_calls
    holdout_indices = [index for index, text in enumerate(texts) if text not in training_texts]
    assert (refit_texts, len(holdout_indices)) == (set(texts), metrics["n"])
    holdout_texts, holdout_labels = ([values[index] for index in holdout_indices] for values in (texts, labels))
    assert evaluated_estimator.score(holdout_texts, holdout_labels) == metrics["accuracy"]


@pytest.mark.parametrize("method", ["ngram", "naive-bayes"])
def test_predict_proba_is_calibrated(method):
    model = offlang.Model(method).fit(*create_noisy_task(2000, 0))
    texts, labels = create_noisy_task(4000, 1)
    probabilities, is_offensive = model.predict_proba(texts)[:, 1], np.array(labels) == "OFF"
    for bin_indices in np.array_split(np.argsort(probabilities), 4):
        assert probabilities[bin_indices].mean() == pytest.approx(is_offensive[bin_indices].mean(), abs=0.08)


def test_target_precision_is_met_on_unseen_texts():
    texts, labels = create_noisy_task(4000, 1)
    precisions = [
        np.mean(np.array(labels)[model.fit(*create_noisy_task(2000, 0)).predict(texts) == "OFF"] == "OFF")
        for model in (offlang.Model(), offlang.Model(target_precision=0.9))
    ]
    assert precisions[0] < 0.85
    assert 0.9 <= precisions[1] <= 0.96


def test_unreachable_target_precision_produces_warning():
    model = offlang.train(*create_noisy_task(600, 0, positive_rates=(0.1, 0.2, 0.3, 0.4)), target_precision=0.95)
    assert "A precision of 0.95 cannot be met" in collect_warnings(model.description_)[0]


def test_target_precision_on_few_separable_examples_logs_warning(caplog):
    model = offlang.train(*create_noisy_task(30, 0, positive_rates=(0, 1)), target_precision=0.9)
    assert (model.get_summary()["validation_precision"], model.get_summary()["met"]) == (1, False)
    assert "A precision of 0.9 cannot be met with 95% confidence" in caplog.text


def test_rare_class_does_not_enlarge_holdout(monkeypatch):
    monkeypatch.setattr("offlang.training.MAX_HOLDOUT_ROWS", 50)
    texts, labels = create_varied_task(1000)
    metrics = offlang.train(texts, ["RARE"] * 5 + labels[5:], positive="OFF").description_["held_out"]
    assert (metrics["n"], metrics["per_class"]["RARE"]["n"]) == (pytest.approx(51, abs=1), 1)


def test_predict_is_independent_of_label_order():
    texts, labels = create_noisy_task(400, 0)
    predictions = [
        offlang.Model().fit(texts, [names[label == "OFF"] for label in labels]).predict(texts) == names[1]
        for names in (("a", "b"), ("b", "a"))
    ]
    assert predictions[0].tolist() == predictions[1].tolist()


def test_canonicalize_labels_merges_spellings():
    assert canonicalize_labels(["OFF", "OFf ", " OFF", "not", "1.0", 1]) == ["OFF", "OFF", "OFF", "not", "1", "1"]
    assert canonicalize_labels([True, False]) == [True, False]


@pytest.mark.parametrize(
    ("classes", "requested_labels", "expected"),
    [
        (["Not_offensive", "Offensive"], None, ["Offensive"]),
        ([0, 1], None, [1]),
        ([False, True], None, [True]),
        ([0, 1], 0, [0]),
        (["a", "b"], None, []),
        (["0", "1", "2"], None, []),
        (["HATE", "NONE", "PRFN"], ["prfn", "hate "], ["HATE", "PRFN"]),
    ],
)
def test_find_positive_labels_returns_only_requested_or_conventional_labels(classes, requested_labels, expected):
    assert find_positive_labels(classes, requested_labels) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["OFF", "off "] * 30, "every comment has the label 'OFF'"),
        (["NOT"] * 58 + ["OFF"] * 2, "'OFF' has too few distinct comments: 2"),
        (["NOT", "OFF"] * 29 + ["OFF", None], "index 59 has no label"),
        (list(range(60)), "at most 50 classes"),
    ],
)
def test_train_rejects_invalid_labels(labels, message):
    with pytest.raises(offlang.InputError, match=message):
        offlang.train(create_noisy_task(60, 0)[0], labels)


def test_train_accepts_five_examples_per_class():
    model = offlang.train(create_noisy_task(10, 0)[0], [True, False] * 5)
    assert model.classes_.tolist() == [False, True]
    assert "The metrics have high variance" in " ".join(collect_warnings(model.description_))


def test_train_rejects_dataframe_and_invalid_seed():
    with pytest.raises(offlang.InputError, match=r"not a DataFrame.*train\(texts, labels\)"):
        offlang.train(pd.DataFrame({"text": ["a"], "label": ["b"]}))
    with pytest.raises(offlang.InputError, match="`seed` must be an integer"):
        offlang.train(*create_noisy_task(60, 0), seed=-1)
