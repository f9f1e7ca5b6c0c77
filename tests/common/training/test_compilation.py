"""Fits that share a compiled step must not share anything else."""

import gc
from dataclasses import replace

import numpy as np
import pytest

from common.training import devices
from common.transformer.classifier import TransformerClassifier
from common.transformer.heads import ClassificationModel
from common.transformer.settings import FineTuningConfig
from tests.support import create_toy_task

SETTINGS = FineTuningConfig(1e-2, 2, 4, 0.2, 0.1, epsilon=1e-4, head_dropout=0.0, precision="float32", layers=1)
# The second fit differs in everything that is a variable. The third differs in a constant of the compiled step.
FITS = [
    (SETTINGS, 0),
    (replace(SETTINGS, learning_rate=3e-3, epochs=3, warmup_share=0.5), 1),
    (replace(SETTINGS, weight_decay=5.0), 0),
]


def run_fits(checkpoint):
    """Return each fit's probabilities, and how many training steps had been traced by its end."""
    original_method, training_flags, classifiers, trace_counts = ClassificationModel.compute_logits, [], [], []

    def record_trace(self, states, training):
        training_flags.append(training)
        return original_method(self, states, training)

    ClassificationModel.compute_logits = record_trace
    try:
        for settings, seed in FITS:
            classifier = TransformerClassifier(checkpoint, settings, seed)
            classifiers.append(classifier.fit(*create_toy_task(12), create_toy_task(4, 1)))
            trace_counts.append(sum(training_flags))
            gc.collect()  # The trace must outlive the model that it was traced with.
    finally:
        ClassificationModel.compute_logits = original_method
    return np.array([classifier.predict_proba(create_toy_task(6, 2)[0]) for classifier in classifiers]), trace_counts


@pytest.mark.slow
def test_fits_share_compiled_step_and_match_uncompiled_results(checkpoints, monkeypatch):
    expected, _ = run_fits(checkpoints["bert"])
    monkeypatch.setattr(devices, "uses_static_shapes", lambda: True)
    actual, trace_counts = run_fits(checkpoints["bert"])
    assert trace_counts == [1, 1, 2]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert np.abs(expected[1:] - expected[0]).max(axis=(1, 2)).min() > 1e-3
