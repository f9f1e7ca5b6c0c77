"""The workload that both implementations share, and how their throughput is computed."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES
from common.cache import get_data_directory
from common.data.datasets import load_dataset
from common.transformer.settings import FineTuningConfig
from wlvrit.cleaning import describe_emoji

TRAINING_CASE, INFERENCE_CASE = CASES["finetune-xlmr-ml"], CASES["score-xlmr"]
WINDOW_STEP_COUNT = 50
INFERENCE_REPEAT_COUNT = 5
PARITY_STEP_COUNT = 8
REFERENCE_FILE, REFERENCE_STRIDE = "float64-probabilities.npy", 20


def load_dev_texts() -> list[str]:
    return list(map(describe_emoji, load_dataset(TRAINING_CASE.datasets[0], get_data_directory())["dev"].texts))


def get_parity_examples() -> tuple[list[str], list[str]]:
    """Return the texts and labels of one batch, half of it from each class."""
    texts, labels = TRAINING_CASE.load_examples()
    order, count = np.argsort(labels, kind="stable"), TRAINING_CASE.settings.batch_size // 2
    indices = [*order[:count], *order[-count:]]
    return [texts[index] for index in indices], [labels[index] for index in indices]


def get_parity_settings(precision: str) -> FineTuningConfig:
    return replace(TRAINING_CASE.settings, epochs=PARITY_STEP_COUNT, head_dropout=0.0, precision=precision)


def compute_training_throughput(step_end_times: list[float]) -> float:
    """Return texts per second over the median window of `step_end_times`, which excludes compilation and validation."""
    times = np.array(step_end_times)
    window_seconds = np.median(times[WINDOW_STEP_COUNT:] - times[:-WINDOW_STEP_COUNT])
    return float(WINDOW_STEP_COUNT * TRAINING_CASE.settings.batch_size / window_seconds)


def measure_inference(predict: Callable[[list[str]], np.ndarray], checkpoint: Path) -> dict[str, float]:
    """Return the throughput of `predict`, its first call's time, and its error against the reference in `checkpoint`.

    The first call includes any compilation, so throughput is the median of the later calls.
    """
    texts, seconds = INFERENCE_CASE.load_examples()[0], []
    for _ in range(1 + INFERENCE_REPEAT_COUNT):
        start_time = time.perf_counter()
        probabilities = predict(texts)
        seconds.append(time.perf_counter() - start_time)
    return {
        "throughput": len(texts) / float(np.median(seconds[1:])),
        "first_call_seconds": seconds[0],
        "max_error": float(np.abs(probabilities[::REFERENCE_STRIDE] - np.load(checkpoint / REFERENCE_FILE)).max()),
    }
