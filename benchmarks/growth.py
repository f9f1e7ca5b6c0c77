"""Wall time and peak memory of `offlang train` and `offlang predict`, per method family, on small and large inputs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.comments import write_comments
from offlang.report import terminal

_ROW_COUNTS, _TRANSFORMER_ROW_COUNTS = (1000, 100_000), (200, 2000)
# Fewer trees, epochs, folds and blocks shorten the run at every size by the same factor.
FAMILIES: dict[str, tuple[tuple[int, int], list[str]]] = {
    "ngram": (_ROW_COUNTS, []),
    "svm": (_ROW_COUNTS, []),
    "random-forest": (_ROW_COUNTS, ["n_estimators=4"]),
    "cnn-2d": (_ROW_COUNTS, ["epochs=1", "folds=2", "skip_gram.epochs=1", "skip_gram.min_tokens=0"]),
    "xlmr": (_TRANSFORMER_ROW_COUNTS, ["epochs=1", "layers=4"]),
}


def time_command(*arguments: Any) -> str:
    """Run `offlang` with `arguments`, and return its wall time and peak memory as text."""
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output_file:
        process = subprocess.Popen(
            [sys.executable, "-m", "offlang", *arguments], stdout=output_file, stderr=output_file
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            output_file.seek(0)
            sys.exit(output_file.read())
    return f"{arguments[0]} {time.perf_counter() - start_time:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def main(methods: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        model_directory, input_path, output_path = (Path(directory, name) for name in ("model", "in.csv", "out.csv"))
        for method in methods:
            row_counts, settings = FAMILIES[method]
            options = ["--method", method, *(f"--set={setting}" for setting in settings)]
            for row_count in row_counts:
                write_comments(input_path, row_count)
                training_usage = time_command("train", input_path, "--out", model_directory, *options)
                inference_usage = time_command("predict", model_directory, input_path, "--out", output_path)
                terminal.output.print(f"{method}, {row_count:,} rows: {training_usage}; {inference_usage}")
            for row_count in (1, 1_000_000) if method == "ngram" else ():
                write_comments(input_path, row_count)
                inference_usage = time_command("predict", model_directory, input_path, "--out", output_path)
                terminal.output.print(f"{method}, {row_count:,} rows: {inference_usage}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(FAMILIES))
