"""The implementations of `brums-six-de`. Each yields, per network, its binary predictions on the holdout split."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.cases import SEED
from benchmarks.timing import report_progress
from brums import settings
from brums.catalogue import NETWORKS
from common.cache import get_data_directory
from experiments.reporting.results import read_predictions

VECTORS_FILE = "vectors.bin"


def prepare_inputs(directory: Path) -> dict[str, Any]:
    """Write the split and the word vectors that both implementations use to `directory`. Return the holdout targets."""
    from experiments.data import split_hasoc
    from experiments.stages.scoring import load_split
    from experiments.stages.vectors import train_corpus_vectors

    split_hasoc(directory, "hasoc2019-de", get_data_directory(), settings.HoldoutConfig.holdout_share, SEED)
    train_corpus_vectors(directory, directory, settings.SkipGramConfig())
    return {"targets": [label == "HOF" for label in load_split(directory, "holdout").labels]}


def run_offlang(directory: Path) -> Iterator[list[bool]]:
    """Run the experiment as a user does, in `directory`, with one job per core. It also predicts the test split."""
    from experiments import brums_2019
    from experiments.pipeline import command
    from experiments.pipeline.run import run_experiment

    arguments: list[Any] = ["--lang", "de", "--models", *NETWORKS, "--vectors", directory / VECTORS_FILE]
    arguments += ["--out", directory / "ours", "--jobs", os.cpu_count(), "--seeds", SEED]
    for row in run_experiment(
        brums_2019.EXPERIMENT, command.parse_arguments(brums_2019.EXPERIMENT, list(map(str, arguments)))
    ):
        if row["split"] == "holdout":
            yield [label == "HOF" for label in read_predictions(directory / "ours", row).values()]


def run_keras_stock(directory: Path) -> Iterator[list[bool]]:
    from benchmarks.keras_stock import predict_holdout
    from experiments.stages.scoring import load_split

    for network in NETWORKS:
        yield predict_holdout(
            network, load_split(directory, "train"), load_split(directory, "holdout"), directory / VECTORS_FILE
        ).tolist()


def collect_predictions(run_networks: Callable[[Path], Iterator[list[bool]]], directory: Path) -> dict[str, Any]:
    """Return the predictions of `run_networks(directory)`, reporting progress after each network."""
    report_progress(0)
    predictions = []
    for network_predictions in run_networks(directory):
        predictions.append(network_predictions)
        report_progress(len(predictions) / len(NETWORKS))
    return {"predictions": predictions}
