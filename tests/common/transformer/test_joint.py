from dataclasses import replace

import numpy as np
import pytest

from common.errors import InputError
from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import TransformerClassifier
from common.transformer.joint import _get_task_slices, _LossPerTask, _merge_tasks, score_tasks, train_jointly
from common.transformer.settings import FineTuningConfig
from tests.support import create_toy_task

SETTINGS = FineTuningConfig(3e-3, 8, 8, 0.1, 0.01, max_length=16, head_dropout=0, precision="float32")
THREE_CLASSES = ("kind", "rude", "spam")


def get_argmax_labels(label_probabilities):
    return np.array(list(label_probabilities))[np.argmax(list(label_probabilities.values()), axis=0)]


@pytest.mark.slow
def test_train_jointly_on_one_task_matches_fine_tuning(checkpoints, tmp_path):
    texts, labels = zip(*dict(zip(*create_toy_task(30), strict=True)).items(), strict=True)
    settings = replace(SETTINGS, epochs=2, epsilon=1e-4)
    train_jointly(checkpoints["bert"], {"tone": (texts, labels)}, tmp_path / "joint", settings)
    expected = TransformerClassifier(checkpoints["bert"], settings).fit(texts, labels).predict_proba(texts)
    np.testing.assert_allclose(score_tasks(tmp_path / "joint", texts, 16)["tone"]["rude"], expected[:, 1], atol=1e-5)


@pytest.mark.slow
def test_train_jointly_learns_overlapping_tasks_and_reuses_their_outputs(checkpoints, tmp_path):
    texts, labels = create_toy_task(150, classes=THREE_CLASSES)
    offensive_examples = [(text, label) for text, label in zip(texts, labels, strict=True) if label != "kind"]
    tasks = {
        "bad": (texts, ["no" if label == "kind" else "yes" for label in labels]),
        "why": tuple(zip(*offensive_examples, strict=True)),
    }
    summary = train_jointly(checkpoints["xlm-roberta"], tasks, tmp_path / "joint", SETTINGS)
    assert summary["texts"] == len(set(texts))
    assert Checkpoint.find(tmp_path / "joint").labels == ["bad/no", "bad/yes", "why/rude", "why/spam"]

    test_texts, test_labels = create_toy_task(30, seed=1, classes=THREE_CLASSES)
    probabilities = score_tasks(tmp_path / "joint", test_texts, 16)
    is_kind = get_argmax_labels(probabilities["bad"]) == "no"
    assert np.mean(np.where(is_kind, "kind", get_argmax_labels(probabilities["why"])) == test_labels) >= 0.9

    no_update_settings = replace(SETTINGS, epochs=1, learning_rate=1e-12)
    train_jointly(tmp_path / "joint", {"why": tasks["why"]}, tmp_path / "later", no_update_settings)
    later_probabilities = score_tasks(tmp_path / "later", test_texts, 16)
    assert list(later_probabilities) == ["why"]
    np.testing.assert_allclose(later_probabilities["why"]["spam"], probabilities["why"]["spam"], atol=1e-5)


def test_joint_loss_sums_cross_entropy_over_tasks_that_contain_text():
    tasks = {"a": (["x", "y"], ["no", "yes"]), "b": (["y", "y"], ["rude", "spam"])}
    output_names, examples = _merge_tasks(tasks)
    assert (output_names, examples.texts) == (["a/no", "a/yes", "b/rude", "b/spam"], ["x", "y"])
    logits = np.log([[3, 1, 9, 1], [1, 4, 1, 3]], dtype=np.float32)
    losses = _LossPerTask(list(_get_task_slices(output_names).values())).call(examples.targets, logits)
    np.testing.assert_allclose(losses, -np.log([0.75, 0.8 * np.sqrt(0.25 * 0.75)]), rtol=1e-5)


def test_score_tasks_rejects_checkpoint_without_task_labels(checkpoints):
    with pytest.raises(InputError, match="not written by"):
        score_tasks(checkpoints["bert"], ["idiot"])


@pytest.mark.parametrize(
    "tasks", [{}, {"a/b": create_toy_task(4)}, {"a": (["x", "y"], ["same", "same"])}, {"a": (["x"], ["one", "two"])}]
)
def test_train_jointly_rejects_invalid_tasks(checkpoints, tmp_path, tasks):
    with pytest.raises(InputError, match="task"):
        train_jointly(checkpoints["bert"], tasks, tmp_path / "joint", SETTINGS)
