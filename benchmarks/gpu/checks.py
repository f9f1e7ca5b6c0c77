"""Check and time a model on a GPU, with either backend, and print each group of measurements as a line of JSON."""

import json
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks.cases import CASES, SEED, XLMR
from brums.catalogue import NETWORKS
from brums.classifier import NetworkClassifier
from brums.cleaning import tokenize
from brums.vectors import ListedVectors
from common import progress
from common.estimators.classifier import TextClassifier
from common.training import devices
from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import pretrain_masked_lm
from wlvrit.settings import FINE_TUNING, LANGUAGE_MODELLING

COMPARED_TEXT_COUNT = 64

Measurements = Iterator[dict[str, float]]


def check_fine_tuning(checkpoint: str) -> Measurements:
    texts, labels = CASES["finetune-xlmr-ml"].load_examples()
    classifier, compared_texts = TransformerClassifier(checkpoint, FINE_TUNING, SEED), texts[:COMPARED_TEXT_COUNT]
    yield from _time_fit_and_predict(classifier, texts, labels, FINE_TUNING.epochs)
    yield {
        "from_pytorch": _compute_max_difference(
            classifier.predict_proba(compared_texts), _predict_with_pytorch(classifier, compared_texts)
        )
    }
    yield _check_determinism(classifier, texts, labels)


def check_masked_lm(checkpoint: str) -> Measurements:
    texts = CASES["masked-lm-xlmr-ml"].load_examples()[0]
    with tempfile.TemporaryDirectory() as directory:
        train = partial(pretrain_masked_lm, checkpoint, texts, directory, LANGUAGE_MODELLING, SEED)
        yield _time_training(train, len(texts) * LANGUAGE_MODELLING.epochs)


def check_network(name: str) -> Measurements:
    """Yield measurements of the network `name`. Its word vectors are random, as their values do not affect timing."""
    texts, labels = CASES["finetune-mbert-de"].load_examples()
    words = sorted({word for text in texts for word in tokenize(text)})
    vectors = ListedVectors(words, np.random.default_rng(SEED).normal(0, 0.2, (len(words), 300)).astype(np.float32))
    classifier = NetworkClassifier(name, vectors, seed=SEED)
    yield from _time_fit_and_predict(classifier, texts, labels, classifier.settings.epochs)
    yield _check_determinism(classifier, texts, labels)


def _time_fit_and_predict(classifier: TextClassifier, texts: list[str], labels: list[str], epochs: int) -> Measurements:
    yield _time_training(partial(classifier.fit, texts, labels), len(texts) * epochs)
    inference_texts, seconds = CASES["score-xlmr"].load_examples()[0], []
    for _ in range(2):
        start_time = time.perf_counter()
        probabilities = classifier.predict_proba(inference_texts)
        seconds.append(time.perf_counter() - start_time)
    yield {"first_scoring_seconds": round(seconds[0], 1), "scored_a_second": round(len(inference_texts) / seconds[1])}
    unbatched_probabilities = np.concatenate(
        [classifier.predict_proba([text]) for text in inference_texts[:COMPARED_TEXT_COUNT]]
    )
    yield {"from_scored_alone": _compute_max_difference(probabilities[:COMPARED_TEXT_COUNT], unbatched_probabilities)}


def _check_determinism(classifier: TextClassifier, texts: list[str], labels: list[str]) -> dict[str, float]:
    second_classifier = clone(classifier).fit(texts, labels)
    return {
        "from_second_fit": _compute_max_difference(
            classifier.predict_proba(texts), second_classifier.predict_proba(texts)
        )
    }


def _time_training(train: Callable[[], Any], text_count: int) -> dict[str, float]:
    """The total time includes loading and compilation. Throughput is measured over the second half of the steps."""
    step_end_times: list[float] = []
    start_time = time.perf_counter()
    with progress.use_listener(lambda fraction: step_end_times.append(time.perf_counter())):
        train()
    return {
        "training_seconds": round(time.perf_counter() - start_time, 1),
        "trained_a_second": round(text_count / 2 / (step_end_times[-1] - step_end_times[len(step_end_times) // 2])),
    }


def _predict_with_pytorch(classifier: TransformerClassifier, texts: list[str]) -> np.ndarray:
    """Return PyTorch's probabilities for the same weights, on the CPU in float64."""
    import transformers

    with tempfile.TemporaryDirectory() as directory:
        classifier.save_checkpoint(Path(directory), other_heads=False)
        model = (
            transformers.AutoModelForSequenceClassification.from_pretrained(directory).double().requires_grad_(False)
        )
    tokenizer_options = {
        "padding": True,
        "truncation": True,
        "max_length": classifier.row_length,
        "return_tensors": "pt",
    }
    return model(**classifier.checkpoint_.tokenizer(texts, **tokenizer_options)).logits.softmax(-1).numpy()


def _compute_max_difference(probabilities: np.ndarray, reference_probabilities: np.ndarray) -> float:
    return float(f"{np.abs(probabilities - reference_probabilities).max():.1e}")


def main() -> None:
    encoder_checks = {"fine-tune": check_fine_tuning, "masked-lm": check_masked_lm}
    parser = ArgumentParser(prog="python -m benchmarks.gpu.checks", description=__doc__)
    parser.add_argument("case", choices=[*encoder_checks, *NETWORKS])
    parser.add_argument("--checkpoint", default=XLMR, help="a hub name or a directory")
    options = parser.parse_args()
    measurements = (
        encoder_checks[options.case](options.checkpoint)
        if options.case in encoder_checks
        else check_network(options.case)
    )
    for measurement in measurements:
        print(json.dumps({"case": options.case, "gpus": devices.get_gpu_names(), **measurement}), flush=True)  # noqa: T201


if __name__ == "__main__":
    main()
