import re

import numpy as np
import pytest

import offlang
from common.estimators.decision import Decision
from offlang.commands import main
from offlang.methods.correction_segments import create_correction_examples
from offlang.model.training_set import TrainingSet
from tests.support import create_toy_task, create_varied_task, write_csv

TEXTS, LABELS = create_varied_task(400)


@pytest.fixture(autouse=True)
def _temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_rows(path, rows):
    return write_csv(path, [["text", "label"], *rows]).name


def test_conflicting_duplicates_are_reported_with_count_and_lines(tmp_path, caplog):
    first_file = write_rows(tmp_path / "a.csv", [("you fool", "OFF"), ("hi", "NOT"), *zip(TEXTS, LABELS, strict=True)])
    second_file = write_rows(tmp_path / "b.csv", [("Hi!", "OFF"), ("RT @a: You fool", "NOT"), (TEXTS[0], LABELS[0])])
    offlang.train([first_file, second_file])
    assert "conflicting labels: 2." in caplog.text
    assert "\n  a.csv:2 ('OFF'), b.csv:3 ('NOT')\n  a.csv:3 ('NOT'), b.csv:2 ('OFF')" in caplog.text
    caplog.clear()
    offlang.train([first_file, second_file], corrections={"you fool": "off", "hi": "NOT"})
    assert "conflicting" not in caplog.text


def test_corrected_rows_are_predicted_as_corrected(tmp_path):
    model = offlang.Model().fit(TEXTS, LABELS)
    new_texts = create_varied_task(50, seed=1)[0]
    corrected_texts = [
        texts[index]
        for texts, count in ((TEXTS, 15), (new_texts, 5))
        for index in np.argsort(-model.predict_proba(texts)[:, 1])[:count]
    ]
    assert set(model.predict(corrected_texts)) == {"OFF"}
    training_file = write_rows(tmp_path / "train.csv", zip(TEXTS, LABELS, strict=True))
    corrections_file = write_rows(tmp_path / "fixed.csv", [(text, "NOT") for text in corrected_texts])
    assert main(["train", training_file, "--corrections", corrections_file, "--out", "model"]) == 0
    corrected_model = offlang.load("model")
    assert set(corrected_model.predict(corrected_texts)) == {"NOT"}
    assert corrected_model.has_seen(corrected_texts).all()


def test_corrections_are_neither_held_out_nor_used_for_threshold(monkeypatch):
    estimators, original_fit = [], Decision.fit

    def record_fit(self, texts, *arguments):
        estimators.append((self.classifier.classifier.splitter, texts, arguments[0]))
        return original_fit(self, texts, *arguments)

    monkeypatch.setattr(Decision, "fit", record_fit)
    offlang.train(TEXTS, LABELS, corrections=dict.fromkeys(TEXTS[:40], "NOT"))
    assert len(estimators) == 2
    for splitter, texts, labels in estimators:
        assert set(TEXTS[:40]) <= set(texts)
        assert not {texts[index] for _, indices in splitter.create_folds(labels, 5, 0) for index in indices} & {
            *TEXTS[:40]
        }


def test_last_correction_overrides_duplicates_and_copies_with_replaced_label():
    text = "you are a very nice person to talk to"
    texts = [text, f"RT @a: {text}!", text.replace("talk", "tolk"), text.replace("a very", "not a very"), text, text]
    labels = ["SPAM", "SPAM", "SPAM", "OFF", "SPAM", "NOT"]
    examples = TrainingSet.build(TEXTS + texts, LABELS + labels, 0, correction_count=2)
    assert examples.labels[len(TEXTS) :] == ["NOT", "NOT", "NOT", "OFF", "NOT", "NOT"]


def test_unlearned_correction_is_reported(monkeypatch, caplog):
    monkeypatch.setattr("offlang.model.corrections.MAX_REPEAT_COUNT", 2)
    texts = [f"{word} {number}" for number in range(50) for word in ("idiot", "hello")]
    offlang.train(
        texts, ["OFF", "NOT"] * 50, method="naive-bayes", corrections={"hello 1": "NOT", "idiot idiot": "NOT"}
    )
    assert "another label for 1 of 2 corrections: corrections index 1." in caplog.text


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ({"hello": "FINE"}, "Received 'FINE' at corrections index 0"),
        ([("hello", "NOT")], "must be a path, or a mapping"),
        ("fixed.csv", "unknown label 'FINE'"),
        (dict.fromkeys(TEXTS, "NOT"), "too few distinct comments outside the corrections: 0"),
    ],
)
def test_invalid_corrections_are_rejected(tmp_path, corrections, message):
    write_rows(tmp_path / "fixed.csv", [("hi", "NOT"), ("hello", "FINE")])
    with pytest.raises(offlang.InputError, match=re.escape(message)):
        offlang.train(TEXTS, LABELS, corrections=corrections)


def test_corrections_that_differ_in_emoji_keep_their_labels():
    corrections = {"nice one 🖕": "rude", "nice one 👍": "kind"}
    model = offlang.train(*create_toy_task(100), positive="rude", corrections=corrections)
    assert model.predict(list(corrections)).tolist() == ["rude", "kind"]


def test_only_harmless_corrections_of_several_segments_add_their_segments():
    texts, labels = create_toy_task(100)
    corrections = {"Amazing. Crazy good.": "kind", "Amazing. You toad.": "rude", "One sentence.": "kind"}
    examples = TrainingSet.build([*texts, *corrections], [*labels, *corrections.values()], 5, len(corrections))
    assert {example[:2] for example in create_correction_examples(examples, ["rude"])} == {
        ("Amazing.", "kind"),
        ("Crazy good.", "kind"),
    }
