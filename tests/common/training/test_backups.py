import json
import logging
import shutil
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import keras
import numpy as np
import pytest

from common import progress
from common.resuming import use_backup_directory
from common.training.backups import TrainingBackup
from common.training.callbacks import MacroF1
from common.training.loops import fit_model
from common.training.optimizer import Adam
from common.training.seeding import use_seed
from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import pretrain_masked_lm
from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from experiments.pipeline.stage import Stage
from tests.support import create_runner, create_toy_task

SETTINGS = FineTuningConfig(1e-2, 4, 4, 0.1, 0.1, layers=1)
STEPS_PER_EPOCH = 3


@pytest.fixture(scope="module")
def dropout_checkpoint(checkpoints, tmp_path_factory):
    return copy_with_dropout(checkpoints["bert"], tmp_path_factory.mktemp("dropout") / "bert")


def copy_with_dropout(checkpoint, directory):
    path = Path(shutil.copytree(checkpoint, directory), "config.json")
    dropout = {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1}
    path.write_text(json.dumps(json.loads(path.read_text()) | dropout))
    return directory


def fit_and_predict(checkpoint, settings=SETTINGS):
    classifier = TransformerClassifier(checkpoint, settings).fit(*create_toy_task(12), create_toy_task(6, 1))
    return classifier.get_summary(), classifier.predict_proba(create_toy_task(6, 2)[0]).tolist()


def run_until_interrupted(function, directory, at_fraction):
    def raise_at_fraction(fraction):
        if fraction >= at_fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), use_backup_directory(directory), progress.use_listener(raise_at_fraction):
        function()


def run_with_backup(function, directory):
    """Return the result, and the progress after the first step."""
    fractions = []
    with use_backup_directory(directory), progress.use_listener(fractions.append):
        return function(), fractions[0]


@pytest.fixture(scope="module")
def interrupted_backups(dropout_checkpoint, tmp_path_factory):
    """The backup directory of a fit that was interrupted in its third epoch. Copy it before resuming."""
    directory = tmp_path_factory.mktemp("backups")
    run_until_interrupted(lambda: fit_and_predict(dropout_checkpoint), directory, at_fraction=0.6)
    return directory


def test_fit_model_resumes_from_backup_with_same_weights(tmp_path):
    batches = [(np.full((2, 1), value, np.float32), np.ones((2, 1), np.float32), np.ones(2)) for value in (1, 2, 3)]

    def fit_linear_model(epochs, backup, seed=0):
        with use_seed(seed):
            model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        model.compile(Adam(0.1, epsilon=1e-7), "mse")
        return fit_model(model, cycle(batches), 2, epochs, [], backup=backup), model.get_weights()[0].item()

    fit_linear_model(1, TrainingBackup(tmp_path / "backup.npz"))
    # With another seed, only the backup can supply the weights.
    assert fit_linear_model(2, TrainingBackup(tmp_path / "backup.npz"), seed=1) == fit_linear_model(2, None)


@pytest.mark.slow
def test_fine_tuning_resumes_from_last_epoch_with_same_result(
    dropout_checkpoint, interrupted_backups, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "offlang")
    shutil.copytree(interrupted_backups, tmp_path, dirs_exist_ok=True)
    actual, first_fraction = run_with_backup(lambda: fit_and_predict(dropout_checkpoint), tmp_path)
    assert actual == fit_and_predict(dropout_checkpoint)
    assert first_fraction == pytest.approx((2 + 1 / STEPS_PER_EPOCH) / 4)
    assert "Resuming training after epoch 2" in caplog.text


@pytest.mark.slow
def test_resumed_fit_restores_best_epoch_and_early_stopping_count(dropout_checkpoint, tmp_path, monkeypatch):
    scores = iter([0.9, 0.5, 0.5, 0.9, 0.5, 0.5])
    monkeypatch.setattr(MacroF1, "compute_metric", lambda *_: next(scores))
    settings = replace(SETTINGS, epochs=10, early_stopping_patience=2)
    run_until_interrupted(lambda: fit_and_predict(dropout_checkpoint, settings), tmp_path, at_fraction=0.25)
    (summary, probabilities), _ = run_with_backup(lambda: fit_and_predict(dropout_checkpoint, settings), tmp_path)
    assert (summary["best_epoch"], summary["history"]["val_macro_f1"]) == (1, [0.9, 0.5, 0.5])
    assert (summary, probabilities) == fit_and_predict(dropout_checkpoint, settings)


@pytest.mark.slow
def test_pretrain_masked_lm_resumes_with_same_masks(dropout_checkpoint, tmp_path):
    def pretrain_and_digest(name):
        settings = MaskedLMConfig(1e-2, 2, 4, 0.1, 0.0, layers=1, mask_share=0.4)
        pretrain_masked_lm(dropout_checkpoint, create_toy_task(12)[0], tmp_path / name, settings)
        return Checkpoint.find(tmp_path / name).compute_digest()

    run_until_interrupted(lambda: pretrain_and_digest("resumed"), tmp_path / "backups", at_fraction=0.7)
    actual, first_fraction = run_with_backup(lambda: pretrain_and_digest("resumed"), tmp_path / "backups")
    assert first_fraction > 0.5
    assert actual == pretrain_and_digest("uninterrupted")


@pytest.mark.slow
def test_training_backup_ignores_corrupt_file(dropout_checkpoint, interrupted_backups, tmp_path):
    shutil.copytree(interrupted_backups, tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.glob("*.npz")
    content = np.fromfile(path, np.uint8)
    content[len(content) // 2 :][:4096] = 0
    content.tofile(path)
    _, first_fraction = run_with_backup(lambda: fit_and_predict(dropout_checkpoint), tmp_path)
    assert first_fraction == pytest.approx(1 / STEPS_PER_EPOCH / 4)


def run_fit_stage(output_directory, checkpoint):
    (output_directory / "result.json").write_text(json.dumps(fit_and_predict(checkpoint)))


@pytest.mark.slow
def test_runner_keeps_backup_until_stage_finishes(dropout_checkpoint, tmp_path):
    stage = Stage("fit", run_fit_stage, {"checkpoint": str(dropout_checkpoint)})
    run_until_interrupted(lambda: create_runner(tmp_path).run_stage(stage), tmp_path / "unused", at_fraction=0.8)
    assert len(list(tmp_path.glob("*.backups/*.npz"))) == 1
    _, first_fraction = run_with_backup(lambda: create_runner(tmp_path).run_stage(stage), tmp_path / "unused")
    assert first_fraction > 0.75
    assert not list(tmp_path.glob("*.backups"))
