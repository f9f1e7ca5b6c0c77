"""Training word vectors with fastText.

Training runs in a subprocess, because in-process fastText ignores SIGINT and reports no progress.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from brums.settings import FASTTEXT_THREADS, SkipGramConfig
from brums.vector_files import check_bin_file
from common import progress
from common.errors import InputError

_PROGRAM = "import fasttext, json, sys; fasttext.train_unsupervised(**json.loads(sys.argv[1])).save_model(sys.argv[2])"


def require_fasttext(operation: str = "Training word vectors on the corpus") -> None:
    """Raise an `InputError` that names `operation` if the fasttext package is not installed."""
    if find_spec("fasttext") is None:
        raise InputError(
            f"{operation} needs the fasttext package, which is not installed. It does not build on Windows: use WSL, "
            "or pretrained vectors with --vectors FILE.vec. On Linux or macOS, run: pip install fasttext"
        )


def train_skip_gram(tokenized_texts: Sequence[Sequence[str]], settings: SkipGramConfig, path: Path) -> None:
    """Train on `tokenized_texts` with `settings`, and write a `.bin` model to `path`.

    The result is nondeterministic for any seed, because fastText's threads update the weights without locks.
    """
    require_fasttext()
    token_count = sum(map(len, tokenized_texts))
    if not token_count:
        raise InputError("Word vectors cannot be trained: no words are left after cleaning.")

    with tempfile.TemporaryDirectory() as directory:
        corpus_path = Path(directory, "corpus.txt")
        corpus_path.write_text("".join(" ".join(words) + "\n" for words in tokenized_texts), encoding="utf-8")
        options = {
            "input": str(corpus_path),
            "model": "skipgram",
            "dim": settings.dimensions,
            "epoch": max(settings.epochs, math.ceil(settings.min_tokens / token_count)),
            "minCount": settings.min_count,
            "bucket": settings.buckets,
            "thread": FASTTEXT_THREADS,
        }
        _run_fasttext([sys.executable, "-c", _PROGRAM, json.dumps(options), str(path)])
    try:
        check_bin_file(path)
    except InputError as error:  # fastText ignores write errors.
        raise OSError(f"The word vector file {path} is truncated; the disk may be full") from error


def _run_fasttext(command: list[str]) -> None:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = ""
            for line in process.stderr or ():
                if match := re.match(r"Progress: *([\d.]+)%", line):
                    progress.report_fraction(float(match[1]) / 100)
            if process.wait():
                raise OSError(f"fastText exited with status {process.returncode}: {line.strip()}")
        finally:
            process.kill()
