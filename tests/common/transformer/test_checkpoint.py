import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from common.errors import InputError
from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import TransformerClassifier
from common.transformer.settings import FineTuningConfig
from tests.support import create_toy_task


@pytest.fixture
def directory(checkpoints, tmp_path):
    return Path(shutil.copytree(checkpoints["bert"], tmp_path / "copy"))


def test_read_tensor_accepts_legacy_layer_norm_names(directory):
    tensors = load_file(directory / "model.safetensors")
    legacy_tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in tensors.items()
    }
    save_file(legacy_tensors, directory / "model.safetensors")
    for name in ("embeddings.LayerNorm.weight", "embeddings.LayerNorm.bias"):
        np.testing.assert_array_equal(Checkpoint.find(directory).read_tensor(name), tensors[f"bert.{name}"])


def create_config_editor(**changes):
    def edit_config(directory):
        path = directory / "config.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))

    return edit_config


@pytest.mark.parametrize(
    ("corrupt_checkpoint", "expected_message"),
    [
        (lambda directory: (directory / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda directory: (directory / "model.safetensors").write_bytes(b"truncated"), "is corrupt"),
        (lambda directory: (directory / "config.json").unlink(), "config.json"),
        (lambda directory: (directory / "config.json").write_text("[]"), "config.json"),
        (lambda directory: (directory / "tokenizer.json").unlink(), "tokenizer"),
        (lambda directory: (directory / "tokenizer.json").write_text("{"), "tokenizer"),
        (create_config_editor(model_type="gpt2"), "model_type"),
        (create_config_editor(hidden_act="relu"), "hidden_act"),
        (create_config_editor(num_hidden_layers=3), "do not match"),
        (create_config_editor(num_hidden_layers=1), "do not match"),
        (create_config_editor(hidden_size=64), "do not match"),
    ],
)
def test_check_rejects_invalid_checkpoint_with_cause(directory, corrupt_checkpoint, expected_message):
    corrupt_checkpoint(directory)
    with pytest.raises(InputError, match=expected_message):
        Checkpoint.find(directory).check()


def test_find_rejects_missing_directory(tmp_path):
    with pytest.raises(InputError, match="neither a directory nor"):
        Checkpoint.find(tmp_path / "absent")


@pytest.mark.slow
def test_bfloat16_training_learns_three_classes_and_predicts_in_float32(checkpoints):
    classes = ("kind", "rude", "spam")
    settings = FineTuningConfig(3e-3, 10, 8, 0.1, 0.0, precision="mixed_bfloat16")
    classifier = TransformerClassifier(checkpoints["bert"], settings)
    classifier.fit(*create_toy_task(120, 0, classes), validation=create_toy_task(30, 1, classes))
    assert classifier.score(*create_toy_task(30, 2, classes)) >= 0.9
    assert {layer.compute_dtype for layer in classifier.model_.layers} == {"float32"}


@pytest.mark.slow
def test_fit_raises_when_training_diverges(checkpoints):
    with pytest.raises(InputError, match="diverged"):
        TransformerClassifier(checkpoints["bert"], FineTuningConfig(1e30, 1, 4, 0.0, 0.0, layers=1)).fit(
            *create_toy_task(16)
        )
