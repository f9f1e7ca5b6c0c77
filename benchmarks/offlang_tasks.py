"""offlang's implementation of each task, through its public interface."""

import tempfile
from dataclasses import replace
from typing import Any

from benchmarks.cases import SEED, Case
from benchmarks.timing import StepTimer, report_progress
from common import progress
from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import pretrain_masked_lm
from common.transformer.settings import MaskedLMConfig
from wlvrit.transformer import WlvritClassifier


def fine_tune_classifier(case: Case) -> None:
    timer = StepTimer(case)
    with timer.stop_after_timed_steps(), progress.use_listener(timer.record_step):
        TransformerClassifier(case.checkpoint, case.settings, SEED).fit(*case.load_examples())


def train_masked_lm(case: Case) -> None:
    assert isinstance(case.settings, MaskedLMConfig)
    timer = StepTimer(case)
    with (
        timer.stop_after_timed_steps(),
        progress.use_listener(timer.record_step),
        tempfile.TemporaryDirectory() as directory,
    ):
        pretrain_masked_lm(case.checkpoint, case.load_examples()[0], directory, case.settings, SEED)


def run_inference(case: Case) -> None:
    """Time inference in `case`. It requires a fitted classifier, so the wall time includes one training step."""
    classifier: Any = WlvritClassifier(case.checkpoint, replace(case.settings, epochs=1)).fit(["yes", "no"], [0, 1])
    if case.int8:
        from offlang.methods.int8.conversion import convert_to_int8

        classifier = convert_to_int8(classifier)
    texts = case.load_examples()[0]
    report_progress(0)
    with progress.use_listener(report_progress):
        classifier.predict_proba(texts)
