"""`cold-start-xlmr`: a new process loads a saved XLM-R base model, scores one comment and exits."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import offlang
from benchmarks.cases import CASES, COLD_START, MALLOC_TUNABLES
from experiments.pipeline import provenance
from experiments.reporting.results import ResultRecord

# One sentence that normalization leaves unchanged, so that both sides encode the same tokens once.
COMMENT = "you are a complete idiot and everybody knows it"
LABELS = ["NOT", "OFF"]
TRAINING_TEXT_COUNT = 32
ROUND_COUNT = 5
MAX_DIFFERENCE = 1e-5


class Run(NamedTuple):
    """One process's times, from its creation to its exit, and its probability for each of `LABELS`."""

    wall_seconds: float
    cpu_seconds: float
    probabilities: list[float]


def run_cold_start_case() -> ResultRecord:
    """Return the result of `cold-start-xlmr`: each side's median over alternating runs, with its files in memory."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        expected_probabilities = _prepare_inputs(directory)
        tuning_variables = {"GLIBC_TUNABLES": MALLOC_TUNABLES, "OMP_NUM_THREADS": str(os.cpu_count())}
        commands = {
            "ours": (["torch,jax", "offlang", "predict", str(directory / "model")], {}),
            "theirs": (
                ["tensorflow,keras,jax", "benchmarks.transformers_pipeline", str(directory / "exported")],
                tuning_variables,
            ),
        }
        # The first round fills the page cache, and is not counted.
        rounds = [
            {side: _time_process(*command, directory / "in.csv") for side, command in commands.items()}
            for _ in range(1 + ROUND_COUNT)
        ][1:]
    runs = {side: [round_runs[side] for round_runs in rounds] for side in commands}
    difference = max(
        np.abs(expected_probabilities[side] - run.probabilities).max() for side in runs for run in runs[side]
    )
    if difference > MAX_DIFFERENCE:
        sys.exit(f"{COLD_START}: a probability differs by {difference:.1e}, and the tolerance is {MAX_DIFFERENCE}.")
    seconds = {side: median(run.wall_seconds for run in runs[side]) for side in runs}
    row: ResultRecord = {
        "case": COLD_START,
        "peer": "transformers-pipeline",
        "ours": round(seconds["ours"], 2),
        "theirs": round(seconds["theirs"], 2),
        "unit": "seconds",
        "ratio": round(seconds["theirs"] / seconds["ours"], 2),
        "cpu_seconds": {side: round(median(run.cpu_seconds for run in runs[side]), 2) for side in runs},
        "largest_difference_from_predict": float(difference),
        **provenance.get_provenance(),
    }
    return {**row, "versions": {**row["versions"], "torch": metadata.version("torch")}}


def _prepare_inputs(directory: Path) -> dict[str, np.ndarray]:
    """Write the input file, a model and its export. Return its probabilities: calibrated, and for the peer not."""
    texts = list(dict.fromkeys(CASES["score-xlmr"].load_examples()[0]))[:TRAINING_TEXT_COUNT]
    model = offlang.Model("xlmr", settings={"epochs": 1}, identity_examples=False)
    model.fit(texts, LABELS * (TRAINING_TEXT_COUNT // len(LABELS))).save(directory / "model")
    offlang.export(model, directory / "exported")
    (directory / "in.csv").write_text(f"text\n{COMMENT}\n", encoding="utf-8")
    return {"ours": model.predict_proba([COMMENT])[0], "theirs": model.estimator_.predict_proba([COMMENT])[0]}


def _time_process(arguments: list[str], variables: dict[str, str], input_path: Path) -> Run:
    """Run `benchmarks.isolation` with `arguments` and `input_path`, and with the environment `variables` added."""
    command = [sys.executable, "-m", "benchmarks.isolation", *arguments, str(input_path)]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **variables}
    start_time, start_cpu_seconds = time.perf_counter(), _get_child_cpu_seconds()
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    wall_seconds, cpu_seconds = time.perf_counter() - start_time, _get_child_cpu_seconds() - start_cpu_seconds
    if process.returncode:
        sys.exit(process.stderr)
    (row,) = csv.DictReader(process.stdout.splitlines())
    return Run(wall_seconds, cpu_seconds, [float(row[f"score_{label}"]) for label in LABELS])


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
