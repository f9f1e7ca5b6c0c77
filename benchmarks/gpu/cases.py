"""Runs each implementation on the GPU with exclusive access, in sequence, and compares their results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from experiments.pipeline import provenance
from experiments.reporting.results import ResultRecord

FINE_TUNING, ENSEMBLE, INFERENCE = "finetune-xlmr-ml-gpu", "ensemble-xlmr-ml-gpu", "score-xlmr-gpu"
GPU_CASES = (FINE_TUNING, ENSEMBLE, INFERENCE)
FLOAT32_LOSS_TOLERANCE = 1e-4


def has_gpu() -> bool:
    """Return whether both JAX and PyTorch have a GPU. It uses a subprocess, so this one allocates no GPU memory."""
    program = "import jax, torch; jax.devices('gpu'); torch.cuda.current_device()"
    return subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def run_gpu_cases(names: Collection[str], source: str) -> Iterator[ResultRecord]:
    """Yield the results of the cases in `names`, with the config and tokenizer of the checkpoint `source`.

    The two training cases come from the same runs.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        gpu = _run_worker("checkpoints", "write_checkpoints", directory, ".", source)["gpu"]
        run_provenance = provenance.get_provenance()
        run_provenance["hardware"] = {**run_provenance["hardware"], "gpus": [gpu], "backend": "jax"}
        run_provenance["versions"] = {
            **run_provenance["versions"],
            **{name: metadata.version(name) for name in ("jax", "torch")},
        }
        if INFERENCE in names:
            yield {**_compare_inference(directory), **run_provenance}
        if FINE_TUNING in names or ENSEMBLE in names:
            yield from ({**row, **run_provenance} for row in _compare_training(directory, FINE_TUNING in names))


def _compare_inference(directory: Path) -> ResultRecord:
    offlang_run, peer_run = (_run_worker(module, "run_inference", directory) for module in ("offlang_tasks", "pytorch"))
    details = {key: {"ours": offlang_run[key], "theirs": peer_run[key]} for key in ("first_call_seconds", "max_error")}
    return {
        **_create_throughput_row(INFERENCE, "pytorch-tuned", offlang_run, peer_run),
        "precision": "float32",
        **details,
    }


def _compare_training(directory: Path, check_losses: bool) -> Iterator[ResultRecord]:
    """An implementation that compiles runs twice: with a cold compilation cache, and then with a warm one."""
    details = {"max_loss_difference": _compare_losses(directory)} if check_losses else {}
    offlang_runs = [_run_worker("offlang_tasks", "train_ensemble", directory) for _ in range(2)]
    if offlang_runs[0]["checksum"] != offlang_runs[1]["checksum"]:
        sys.exit(
            f"Two runs with one seed differ: their probabilities sum to {[run['checksum'] for run in offlang_runs]}."
        )
    compiled_runs = [_run_worker("pytorch", "train_compiled_ensemble", directory) for _ in range(2)]
    eager_run = _run_worker("pytorch", "train_ensemble", directory)

    for peer, run in {"pytorch-compiled": compiled_runs[1], "pytorch-eager": eager_run}.items():
        yield {**_create_throughput_row(FINE_TUNING, peer, offlang_runs[1], run), "precision": "bfloat16", **details}
    for cache_state, offlang_run, compiled_run in zip(("empty", "filled"), offlang_runs, compiled_runs, strict=True):
        seconds = {"pytorch-compiled": compiled_run["seconds"], "pytorch-eager": eager_run["seconds"]}
        peer = min(seconds, key=seconds.__getitem__)
        yield {
            "case": ENSEMBLE,
            "peer": peer,
            "ours": round(offlang_run["seconds"], 1),
            "theirs": round(seconds[peer], 1),
            "unit": "seconds",
            "ratio": round(seconds[peer] / offlang_run["seconds"], 2),
            "compilation_cache": cache_state,
            "peer_seconds": {name: round(value, 1) for name, value in seconds.items()},
        }


def _compare_losses(directory: Path) -> dict[str, float]:
    """Return the largest difference from PyTorch's float32 loss over the first steps, without dropout."""
    offlang_losses, peer_losses = (
        _run_worker(module, "compute_losses", directory, "no-dropout") for module in ("offlang_tasks", "pytorch")
    )
    losses = {"ours-float32": offlang_losses["float32"], "ours-bfloat16": offlang_losses["mixed_bfloat16"]}
    losses["theirs-bfloat16"] = peer_losses["mixed_bfloat16"]
    differences = {
        name: float(np.abs(np.subtract(loss, peer_losses["float32"])).max()) for name, loss in losses.items()
    }
    if differences["ours-float32"] > FLOAT32_LOSS_TOLERANCE:
        sys.exit(
            f"offlang's float32 losses, {offlang_losses['float32']}, differ from PyTorch's, {peer_losses['float32']}."
        )
    return {**differences, "first-to-last-step": peer_losses["float32"][0] - peer_losses["float32"][-1]}


def _create_throughput_row(case: str, peer: str, offlang_run: dict[str, Any], peer_run: dict[str, Any]) -> ResultRecord:
    throughputs = {
        "ours": round(offlang_run["throughput"]),
        "theirs": round(peer_run["throughput"]),
        "unit": "texts a second",
    }
    return {
        "case": case,
        "peer": peer,
        **throughputs,
        "ratio": round(offlang_run["throughput"] / peer_run["throughput"], 2),
    }


def _run_worker(module: str, function: str, directory: Path, checkpoint: str = "default", *arguments: str) -> Any:
    """Return the function's result, with the process's wall time as `seconds`. Each function has its own caches."""
    cache = directory / "caches" / f"{module}-{function}"
    caches = {name: str(cache / name) for name in ("JAX_COMPILATION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")}
    command = [sys.executable, "-m", "benchmarks.gpu.worker", module, function, str(directory / checkpoint), *arguments]
    start_time = time.perf_counter()
    process = subprocess.run(
        command, env=os.environ | caches | {"KERAS_BACKEND": "jax"}, capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(process.stderr)
    result = {**json.loads(process.stdout.splitlines()[-1]), "seconds": time.perf_counter() - start_time}
    print(f"  {module}.{function}: {result}", file=sys.stderr)  # noqa: T201
    return result
