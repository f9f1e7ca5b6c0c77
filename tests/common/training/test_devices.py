import os
import subprocess
import sys
import tempfile
from dataclasses import asdict

import numpy as np
import pytest

from brums.batches import iter_training_batches
from brums.classifier import NetworkClassifier
from brums.settings import NetworkTraining
from common.training import devices
from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import pretrain_masked_lm
from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from tests.common.training.test_compilation import run_fits
from tests.support import ROOT, create_toy_task

# Logical devices must be configured before TensorFlow initializes, so this runs in a subprocess.
MIRRORED_PROGRAM = """
import sys
import numpy as np
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

from common.training import devices
from tests.common.training.test_devices import train_encoder_and_predict, train_network_and_predict

results = []
for strategy in (tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])):
    devices.get_strategy = lambda: strategy
    results.append([train_encoder_and_predict(sys.argv[1]), train_network_and_predict(sys.argv[2])])
assert devices.get_replica_count() == 2
np.save(sys.argv[3], results)
"""

JAX_PROGRAM = """
import sys
import keras
import numpy as np
from tests.common.training.test_compilation import run_fits
from tests.common.training.test_devices import NetworkClassifier, NetworkTraining, train_encoder_and_predict
from tests.support import create_toy_task

assert keras.backend.backend() == "jax"
probabilities, trace_counts = run_fits(sys.argv[1])
assert trace_counts == [1, 1, 2]
np.save(sys.argv[4], probabilities)
np.save(sys.argv[3], train_encoder_and_predict(sys.argv[1]))
# The network's initial weights come from the backend's random generator, so its outputs differ from TensorFlow's.
network = NetworkClassifier("lstm-attention", sys.argv[2], NetworkTraining(8, 5e-3, batch_size=16, epochs=8))
assert network.fit(*create_toy_task(240)).score(*create_toy_task(60, seed=1)) >= 0.95
"""

# Batches of 10 leave a smaller last batch.
TEXTS, LABELS = [" ".join([text] * 5) for text in create_toy_task(23)[0]], create_toy_task(23)[1]


def train_encoder_and_predict(checkpoint):
    settings = FineTuningConfig(
        1e-2, 2, 10, 0.1, 0.1, epsilon=1e-4, max_gradient_norm=0.02, head_dropout=0, precision="float32"
    )
    with tempfile.TemporaryDirectory() as adapted_directory:
        pretrain_masked_lm(checkpoint, TEXTS, adapted_directory, MaskedLMConfig(**asdict(settings)))
        return (
            TransformerClassifier(adapted_directory, settings)
            .fit(TEXTS, LABELS, create_toy_task(6, 1))
            .predict_proba(TEXTS)
        )


def train_network_and_predict(vectors):
    network = NetworkClassifier("lstm-attention", vectors, NetworkTraining(batch_size=10, epochs=2, epsilon=1e-4))
    return network.fit(TEXTS, LABELS, create_toy_task(6, 1)).predict_proba(TEXTS)


@pytest.mark.slow
def test_mirrored_training_matches_single_device_on_packed_and_uneven_batches(checkpoints, toy_vectors, tmp_path):
    output_path = tmp_path / "probabilities.npy"
    subprocess.run(
        [sys.executable, "-c", MIRRORED_PROGRAM, checkpoints["bert"], toy_vectors, output_path], cwd=ROOT, check=True
    )
    expected, actual = np.load(output_path)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.slow
def test_jax_training_matches_tensorflow_and_fits_network(checkpoints, toy_vectors, tmp_path):
    command = [sys.executable, "-c", JAX_PROGRAM, checkpoints["bert"], toy_vectors, tmp_path / "probabilities.npy"]
    command.append(tmp_path / "shared_step.npy")
    subprocess.run(command, cwd=ROOT, env={**os.environ, "KERAS_BACKEND": "jax"}, check=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "probabilities.npy"), train_encoder_and_predict(checkpoints["bert"]), atol=1e-5
    )
    np.testing.assert_allclose(np.load(tmp_path / "shared_step.npy"), run_fits(checkpoints["bert"])[0], atol=1e-5)


def test_iter_training_batches_pads_to_min_length():
    batches = iter_training_batches([[1] * length for length in range(1, 9)], np.zeros(8), 2, seed=0, min_length=8)
    assert {next(batches)[0].shape for _ in range(4)} == {(2, 8)}


@pytest.mark.parametrize(("native", "expected"), [(True, "mixed_bfloat16"), (False, "float32")])
def test_resolve_precision_selects_bfloat16_only_if_native(monkeypatch, native, expected):
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: native)
    assert devices.resolve_precision("auto") == expected
    assert devices.resolve_precision("float32") == "float32"
