"""Runs one implementation on one case, in a subprocess. It prints its progress, and then its result as JSON."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarks import six_networks
from benchmarks.cases import CASES, NGRAM, SIX_NETWORKS
from benchmarks.isolation import hide_modules
from common.errors import InputError


def run_case(case_name: str, implementation: str, argument: str = "float32") -> dict[str, Any]:
    """Run one implementation on one case, and return its JSON-serializable result.

    Args:
        case_name: The name of the case.
        implementation: `ours`, a peer's name, `prepare` or `roofline`.
        argument: The peer's precision in a transformer case, otherwise the shared working directory.
    """
    if implementation in ("ours", "keras-stock"):
        hide_modules("torch", "jax")
    if case_name == SIX_NETWORKS:
        if implementation == "prepare":
            return six_networks.prepare_inputs(Path(argument))
        run_networks = six_networks.run_offlang if implementation == "ours" else six_networks.run_keras_stock
        return six_networks.collect_predictions(run_networks, Path(argument))

    if case_name == NGRAM:
        from benchmarks import ngram

        functions = {
            "prepare": ngram.prepare_inputs,
            "ours": ngram.run_offlang,
            "sklearn-stock": ngram.run_sklearn,
            "fasttext": ngram.run_fasttext,
        }
        functions[implementation](Path(argument))
        return {}

    case = CASES[case_name]
    if implementation == "roofline":
        from benchmarks import roofline

        return roofline.measure_roofline(case)
    if implementation == "ours":
        from benchmarks import offlang_tasks

        getattr(offlang_tasks, case.task)(case)
    elif implementation == "onnxruntime-int8":
        from benchmarks import onnx_runtime

        onnx_runtime.run_inference(case)
    else:
        from benchmarks import pytorch

        getattr(pytorch, case.task)(case, tuned=implementation == "pytorch-tuned", bfloat16=argument == "bfloat16")
    return {}


if __name__ == "__main__":
    try:
        with redirect_stdout(sys.stderr):
            result = run_case(*sys.argv[1:])
    except InputError as error:
        sys.exit(f"{error}\nThe benchmark takes its data directory from OFFLANG_DATA.")
    print(json.dumps({"done": True, **result}), flush=True)  # noqa: T201
