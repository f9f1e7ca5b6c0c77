import logging

import pytest

from common.errors import InputError
from common.training.callbacks import MacroF1
from common.transformer.classifier import TransformerClassifier
from common.transformer.settings import FineTuningConfig
from offlang import Model
from tests.support import create_toy_task


@pytest.mark.parametrize(
    ("method", "validation_scores", "expected"),
    [
        ("bert", [0.7, 0.6, 0.65], "Trained 3 of at most 10 epochs, and kept epoch 1,"),
        ("mbert", [0.5, 0.6, 0.5, 0.7, 0.8, 0.75, 0.7], "Trained 7 of at most 10 epochs, and kept epoch 5,"),
    ],
)
@pytest.mark.slow
def test_model_stops_training_when_validation_f1_stops_improving(
    checkpoints, monkeypatch, caplog, method, validation_scores, expected
):
    scores = iter(validation_scores)
    monkeypatch.setattr(MacroF1, "compute_metric", lambda *_: next(scores))
    caplog.set_level(logging.INFO, "offlang")
    Model(method=method, positive="rude", checkpoint=checkpoints["bert"], settings={"layers": 1}).fit(
        *create_toy_task(40)
    )
    assert expected in caplog.text


def test_fit_rejects_early_stopping_without_validation_data(checkpoints):
    settings = FineTuningConfig(1e-3, 4, 8, 0.1, 0.0, early_stopping_patience=1)
    with pytest.raises(InputError, match="needs validation data"):
        TransformerClassifier(checkpoints["bert"], settings).fit(*create_toy_task(8))
