"""Training with a saved model as the checkpoint."""

import numpy as np
import pytest

import offlang
from common.estimators.decision import Decision
from offlang import evaluation
from tests.support import create_toy_task, create_varied_task, get_saved_model_path

CLASSES = ("kind", "rude", "spam")
OPTIONS = {"method": "bert", "positive": "rude", "checkpoint": get_saved_model_path("bert")}
TEXTS, LABELS = create_toy_task(90, classes=CLASSES)


@pytest.fixture(scope="module")
def seen_examples():
    """The examples that the checkpoint was trained on."""
    is_seen = offlang.load(OPTIONS["checkpoint"]).has_seen(TEXTS)
    return np.array(TEXTS)[is_seen].tolist(), np.array(LABELS)[is_seen].tolist()


def test_checkpoint_rows_are_not_held_out_and_remain_seen(seen_examples, monkeypatch, tmp_path):
    validation_texts, holdout_texts, original_fit, original_predict = [], [], Decision.fit, evaluation.predict_labels

    def record_fit(self, texts, labels, validation):
        validation_texts.extend(validation[0])
        return original_fit(self, texts, labels, validation)

    def record_predict(model, texts):
        holdout_texts.extend(texts)
        return original_predict(model, texts)

    monkeypatch.setattr(Decision, "fit", record_fit)
    monkeypatch.setattr(evaluation, "predict_labels", record_predict)
    (seen_texts, seen_labels), new_texts = seen_examples, create_varied_task(15)[0]
    texts, labels = seen_texts[:50] + new_texts, [*seen_labels[:50], *CLASSES * 5]
    offlang.train(texts, labels, out=tmp_path, settings={"epochs": 1, "max_length": 16}, **OPTIONS)
    assert len({*validation_texts, *holdout_texts} & set(new_texts)) == len(validation_texts + holdout_texts) == 6
    model = offlang.load(tmp_path)
    assert model.has_seen(seen_texts).all()
    assert model.has_seen(new_texts).tolist() == [text not in holdout_texts for text in new_texts]


def test_too_few_new_rows_are_rejected(seen_examples):
    with pytest.raises(offlang.InputError, match=r"was trained on (\d+) of the \1 comments.*'kind' has 0"):
        offlang.train(*seen_examples, **OPTIONS)
