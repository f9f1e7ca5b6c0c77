"""Times each feature that has no peer through its public interface, on small and large inputs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.cases import MBERT, XLMR
from brums import settings
from brums.cleaning import tokenize
from brums.vector_files import read_vec_file
from common.cache import get_data_directory
from common.data.comments import Comments
from common.data.datasets import load_dataset
from experiments.stages.estimators import PAPER_ESTIMATORS
from offlang.report import terminal

VEC_LINE_COUNT = 1_000_000
POSTS_PER_LONG_TEXT = 20


@contextmanager
def print_elapsed_time(name: str) -> Iterator[None]:
    start_time = time.perf_counter()
    yield
    terminal.output.print(f"{time.perf_counter() - start_time:6.2f} s  {name}", soft_wrap=True)


def time_commands(directory: Path) -> None:
    def time_script(name: str, script: str, *arguments: str) -> None:
        command = [sys.executable, "-m", f"experiments.{script}", *arguments, "--out", str(directory / "out")]
        with print_elapsed_time(name):
            subprocess.run(
                command, env={**os.environ, "OFFLANG_CACHE": str(directory)}, capture_output=True, check=True
            )

    for script in ("brums_2019", "wlvrit_2020"):
        time_script(f"{script} --help", script, "--help")
        time_script(f"{script} --recorded", script, "--recorded")
    for state in ("first run", "cached"):
        time_script(f"Table 1, {state}", "wlvrit_2020", "--tables", "1", "--no-lemmatise")
        time_script(f"demo of xlmr+tl+lm, {state}", "wlvrit_2020", "--demo", "--models", "xlmr+tl+lm")


def time_vector_loading(directory: Path, texts: Sequence[str]) -> Path:
    """Time reading a `.vec` file of a million words in `directory`. Return one with only the words of `texts`."""
    words = list(dict.fromkeys(word for text in texts for word in tokenize(text)))
    vector_text = " ".join(f"{index / 1000:.5f}" for index in range(300))
    for name, count in (("small", len(words)), ("large", VEC_LINE_COUNT)):
        with (directory / f"{name}.vec").open("w", encoding="utf-8") as file:
            file.write(f"{count} 300\n")
            file.writelines(f"{words[line] if line < len(words) else line} {vector_text}\n" for line in range(count))
    with print_elapsed_time(f"read {len(words):,} words from a .vec file of {VEC_LINE_COUNT:,}"):
        read_vec_file(directory / "large.vec", words)
    return directory / "small.vec"


def time_estimator_scaling(hindi: Comments, vectors: Path) -> None:
    training = settings.NetworkTraining(settings.MAX_LENGTHS["hi"], epochs=1)
    methods: dict[str, dict[str, Any]] = {
        "svm": {"lemmatise": False},
        "pooled-gru": {"vectors": str(vectors), "settings": training},
    }
    for name, options in methods.items():
        classifier = PAPER_ESTIMATORS[name](**options)
        for row_count in (2_000, 20_000):
            sample = hindi.take(row % len(hindi) for row in range(row_count))
            with print_elapsed_time(f"{name}, fit on {row_count:,} Hindi posts"):
                classifier.fit(sample.texts, sample.labels)
            with print_elapsed_time(f"{name}, predict them"):
                classifier.predict_proba(sample.texts)


def time_transformers(hindi: Comments, english: Comments) -> None:
    long_texts = [" ".join(english.texts[start : start + POSTS_PER_LONG_TEXT]) for start in range(100)]
    for checkpoint in (MBERT, XLMR):
        classifier = PAPER_ESTIMATORS["bert"](start=checkpoint, settings=replace(settings.FINE_TUNING, epochs=1))
        with print_elapsed_time(f"{checkpoint}, load, train one step and predict one text"):
            classifier.fit(["yes", "no"], [0, 1]).predict_proba(["yes"])
    for name, texts in {"1 Hindi post": hindi.texts[:1], "50": hindi.texts[:50], "500": hindi.texts[:500]}.items():
        with print_elapsed_time(f"{XLMR}, predict {name}"):
            classifier.predict_proba(texts)
    with print_elapsed_time(f"{XLMR}, predict {len(long_texts)} English texts of {POSTS_PER_LONG_TEXT} posts each"):
        classifier.predict_proba(long_texts)


def main() -> None:
    hindi, english = (load_dataset(f"hasoc2019-{language}", get_data_directory())["train"] for language in ("hi", "en"))
    with tempfile.TemporaryDirectory() as directory:
        time_commands(Path(directory))
        time_estimator_scaling(hindi, time_vector_loading(Path(directory), hindi.texts))
    time_transformers(hindi, english)


if __name__ == "__main__":
    main()
