"""offlang's implementation of each GPU task, through its public interface."""

import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.cases import SEED
from benchmarks.gpu import workload
from common import progress
from wlvrit.self_ensemble import SelfEnsemble
from wlvrit.settings import Selection
from wlvrit.transformer import WlvritClassifier


def train_ensemble(checkpoint: Path) -> dict[str, float]:
    """Train a self-ensemble from `checkpoint`, and return its throughput and a checksum of its probabilities.

    Random weights may predict a single class, so retries are disabled, as they are for the peer.
    """
    warnings.simplefilter("ignore", ConvergenceWarning)
    ensemble = SelfEnsemble(WlvritClassifier(checkpoint), selection=Selection(attempts=1), seed=SEED)
    step_end_times: list[float] = []
    with progress.use_listener(lambda fraction: step_end_times.append(time.perf_counter())):
        ensemble.fit(*workload.TRAINING_CASE.load_examples())
    probabilities = ensemble.predict_proba(workload.load_dev_texts())
    return {
        "throughput": workload.compute_training_throughput(step_end_times),
        "checksum": float(probabilities[:, 1].sum()),
    }


def run_inference(checkpoint: Path) -> dict[str, float]:
    """Return inference measurements for `checkpoint`. The peer gets cleaned texts, so cleaning is disabled here."""
    classifier = WlvritClassifier.from_state([0, 1], workload.INFERENCE_CASE.settings.max_length, checkpoint)
    classifier.clean = str  # type: ignore[method-assign,assignment]
    return workload.measure_inference(classifier.predict_proba, checkpoint)


def compute_losses(checkpoint: Path) -> dict[str, list[float]]:
    """Return each step's loss from `checkpoint`, by precision. An epoch is one batch, so the history is per step."""
    texts, labels = workload.get_parity_examples()
    targets, losses = np.unique(labels, return_inverse=True)[1], {}
    for precision in ("float32", "mixed_bfloat16"):
        settings = workload.get_parity_settings(precision)
        classifier = WlvritClassifier(checkpoint, settings, label_map={0: "LABEL_0", 1: "LABEL_1"})
        losses[precision] = classifier.fit(texts, targets).history_["loss"]
    return losses
