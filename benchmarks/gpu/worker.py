"""Runs one function of this package in a subprocess, and prints its result as JSON."""

import json
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from benchmarks.isolation import hide_modules

if __name__ == "__main__":
    module_name, function_name, directory, *arguments = sys.argv[1:]
    hide_modules(*(("torch", "tensorflow") if module_name == "offlang_tasks" else ("jax", "tensorflow")))
    with redirect_stdout(sys.stderr):
        result = getattr(import_module(f"benchmarks.gpu.{module_name}"), function_name)(Path(directory), *arguments)
    print(json.dumps(result), flush=True)  # noqa: T201
