"""Benchmark offlang against each peer, and write `results.json`."""

import json
import os
import sys
import tempfile
from argparse import ArgumentParser
from importlib import metadata
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.cases import CASES, COLD_START, MALLOC_TUNABLES, NGRAM, NGRAM_ROW_COUNT, SERVING, SIX_NETWORKS, XLMR
from benchmarks.cold_start import run_cold_start_case
from benchmarks.gpu.cases import GPU_CASES, has_gpu, run_gpu_cases
from benchmarks.interleaving import BenchmarkProcess, run_interleaved
from benchmarks.serving import run_serving_case
from common import metrics
from common.filesystem import write_text_atomically
from experiments.pipeline import provenance
from experiments.reporting.results import ResultRecord
from offlang.report import terminal

RESULTS_PATH = Path(__file__).with_name("results.json")


def main() -> None:
    custom_runners = {COLD_START: run_cold_start_case, SERVING: run_serving_case, SIX_NETWORKS: run_six_networks_case}
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=[*CASES, NGRAM, *custom_runners, *GPU_CASES],
        help="run only these cases; the others keep their recorded results",
    )
    parser.add_argument(
        "--gpu-checkpoint",
        default=XLMR,
        metavar="NAME",
        help="the checkpoint whose config and tokenizer the GPU cases use",
    )
    options = parser.parse_args()
    names = options.cases or [*GPU_CASES, *CASES, NGRAM, *custom_runners]
    if gpu_cases := [name for name in names if name in GPU_CASES]:
        if has_gpu():
            terminal.messages.print(f"Timing {', '.join(gpu_cases)}, which takes up to ten minutes")
            save_rows(list(run_gpu_cases(gpu_cases, options.gpu_checkpoint)))
        elif options.cases:
            sys.exit(f"{gpu_cases[0]} needs an NVIDIA GPU, and the CUDA builds of JAX and PyTorch.")
        else:
            terminal.messages.print("Skipping the GPU cases: JAX and PyTorch do not both have a GPU.")
    for name in (name for name in names if name not in GPU_CASES):
        terminal.messages.print(
            f"Timing {name}, which takes {'an hour' if name == SIX_NETWORKS else 'up to ten minutes'}"
        )
        if name == NGRAM:
            save_rows([run_ngram_case(peer) for peer in ("sklearn-stock", "fasttext")])
        elif name in custom_runners:
            save_rows([custom_runners[name]()])
        else:
            save_rows([run_transformer_case(name, peer) for peer in CASES[name].peers])


def save_rows(rows: list[ResultRecord]) -> None:
    """Replace the recorded results of the cases in `rows`, and print them."""
    recorded_rows = json.loads(RESULTS_PATH.read_text(encoding="utf-8"))["rows"] if RESULTS_PATH.exists() else []
    unchanged_rows = [row for row in recorded_rows if row["case"] not in {new_row["case"] for new_row in rows}]
    write_text_atomically(RESULTS_PATH, json.dumps({"rows": unchanged_rows + rows}, indent=1) + "\n")
    for row in rows:
        terminal.output.print("{case}: ours {ours}, {peer} {theirs} {unit}; ratio {ratio}".format(**row))


def run_transformer_case(name: str, peer: str) -> ResultRecord:
    """Return the result of the case `name` for offlang and `peer`, with offlang's fraction of the roofline."""
    run_interleaved(roofline_process := _create_process(name, "roofline"))
    roofline = roofline_process.result
    precision = "bfloat16" if roofline["bfloat16"] else "float32"
    run_interleaved(
        offlang_process := _create_process(name, "ours"), peer_process := _create_process(name, peer, precision)
    )
    offlang_throughput, peer_throughput = (
        CASES[name].timed_text_count / process.timed_seconds for process in (offlang_process, peer_process)
    )
    row: ResultRecord = {
        "case": name,
        "peer": peer,
        "ours": round(offlang_throughput, 2),
        "theirs": round(peer_throughput, 2),
        "unit": "texts a second",
        "ratio": round(offlang_throughput / peer_throughput, 2),
        "precision": precision,
        "matrix_product_gflops": round(roofline["gflops"]),
        "share_of_limit": round(offlang_throughput / roofline["throughput"], 2),
        **_get_resource_usage(offlang_process, peer_process),
    }
    return {**row, "versions": {**row["versions"], "torch": metadata.version("torch")}}


def run_ngram_case(peer: str) -> ResultRecord:
    """Return the result of `predict-ngram` for offlang and `peer`."""
    with tempfile.TemporaryDirectory() as directory:
        run_interleaved(_create_process(NGRAM, "prepare", directory))
        run_interleaved(
            offlang_process := _create_process(NGRAM, "ours", directory),
            peer_process := _create_process(NGRAM, peer, directory),
        )
    return {
        "case": NGRAM,
        "peer": peer,
        "ours": round(NGRAM_ROW_COUNT / offlang_process.timed_seconds),
        "theirs": round(NGRAM_ROW_COUNT / peer_process.timed_seconds),
        "unit": "texts a second",
        "ratio": round(peer_process.timed_seconds / offlang_process.timed_seconds, 2),
        **_get_resource_usage(offlang_process, peer_process),
    }


def run_six_networks_case() -> ResultRecord:
    """Return the result of `brums-six-de`, with a paired bootstrap of the holdout macro F1."""
    with tempfile.TemporaryDirectory() as directory:
        run_interleaved(preparation := _create_process(SIX_NETWORKS, "prepare", directory))
        offlang_process = _create_process(SIX_NETWORKS, "ours", directory, OFFLANG_CACHE=directory)
        run_interleaved(offlang_process, peer_process := _create_process(SIX_NETWORKS, "keras-stock", directory))
    targets = np.array(preparation.result["targets"], int)
    predictions = {
        "ours": np.array(offlang_process.result["predictions"], int),
        "theirs": np.array(peer_process.result["predictions"], int),
    }
    score_difference, *interval = metrics.bootstrap_paired_difference(
        targets, predictions["ours"], predictions["theirs"], metrics.compute_macro_f1
    )
    return {
        "case": SIX_NETWORKS,
        "peer": "keras-stock",
        "ours": round(offlang_process.wall_seconds),
        "theirs": round(peer_process.wall_seconds),
        "unit": "seconds",
        "ratio": round(peer_process.wall_seconds / offlang_process.wall_seconds, 2),
        "holdout_macro_f1": {
            side: [
                round(f1_score(targets, network_predictions, average="macro"), 4)
                for network_predictions in side_predictions
            ]
            for side, side_predictions in predictions.items()
        },
        "mean_macro_f1_lead": round(score_difference, 4),
        "mean_macro_f1_lead_interval": np.round(interval, 4).tolist(),
        **_get_resource_usage(offlang_process, peer_process),
    }


def _create_process(case: str, implementation: str, *arguments: str, **environment: str) -> BenchmarkProcess:
    environment["CUDA_VISIBLE_DEVICES"] = ""
    if implementation in ("pytorch-tuned", "authors-recipe", "roofline"):
        # TensorFlow uses every logical core by default, and PyTorch does not.
        environment["OMP_NUM_THREADS"] = str(os.cpu_count())
    if implementation == "pytorch-tuned":
        environment["GLIBC_TUNABLES"] = MALLOC_TUNABLES
    return BenchmarkProcess([sys.executable, "-m", "benchmarks.worker", case, implementation, *arguments], environment)


def _get_resource_usage(offlang_process: BenchmarkProcess, peer_process: BenchmarkProcess) -> ResultRecord:
    return {
        "wall_seconds": {"ours": round(offlang_process.wall_seconds, 1), "theirs": round(peer_process.wall_seconds, 1)},
        "peak_gb": {
            "ours": round(offlang_process.peak_bytes / 1e9, 2),
            "theirs": round(peer_process.peak_bytes / 1e9, 2),
        },
        **provenance.get_provenance(),
    }


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(f"Interrupted. Only finished cases were written to {RESULTS_PATH}.")
