"""The implementations of `predict-ngram`. Each loads its model, and writes predictions for one CSV file."""

import csv
from itertools import islice
from pathlib import Path

import joblib
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import offlang
from benchmarks.cases import NGRAM_ROW_COUNT
from benchmarks.comments import write_comments
from benchmarks.timing import report_progress
from brums.settings import FASTTEXT_THREADS
from common import progress

TRAINING_ROW_COUNT = 10_000
CHUNK_SIZE = 4096
# A small dimension and bucket count keep the model in cache, which makes fastText faster than its defaults do.
FASTTEXT_SETTINGS = {"minn": 2, "maxn": 5, "wordNgrams": 2, "dim": 16, "bucket": 500_000, "epoch": 10, "verbose": 0}


def prepare_inputs(directory: Path) -> None:
    """Write the input file and each implementation's fitted model to `directory`."""
    import fasttext

    from offlang.methods.hashing import BUCKETS
    from offlang.methods.ngram import NgramConfig

    training = pd.read_csv(write_comments(directory / "train.csv", TRAINING_ROW_COUNT, seed=1), keep_default_na=False)
    write_comments(directory / "in.csv", NGRAM_ROW_COUNT)
    offlang.Model().fit(training["text"], training["label"]).save(directory / "model")
    hashing_options = {"n_features": BUCKETS // 2, "alternate_sign": False, "norm": None}
    char_vectorizer = HashingVectorizer(analyzer="char", ngram_range=(1, NgramConfig.characters), **hashing_options)
    word_vectorizer = HashingVectorizer(
        token_pattern=r"[\w\u0900-\u0dff]+", ngram_range=(1, NgramConfig.words), **hashing_options
    )
    svm = LinearSVC(C=NgramConfig.cost, class_weight="balanced")
    pipeline = make_pipeline(make_union(char_vectorizer, word_vectorizer), TfidfTransformer(sublinear_tf=True), svm)
    joblib.dump(pipeline.fit(training["text"], training["label"]), directory / "pipeline")
    examples = zip(training["label"], training["text"], strict=True)
    lines = [f"__label__{label} {_clean_for_fasttext(text)}\n" for label, text in examples]
    (directory / "train.txt").write_text("".join(lines), encoding="utf-8")
    fasttext_model = fasttext.train_supervised(
        str(directory / "train.txt"), thread=FASTTEXT_THREADS, **FASTTEXT_SETTINGS
    )
    fasttext_model.save_model(str(directory / "fasttext.bin"))


def run_offlang(directory: Path) -> None:
    predict = offlang.predict
    report_progress(0)
    with progress.use_listener(lambda fraction: report_progress(0.999 * fraction)):
        predict(directory / "model", directory / "in.csv", directory / "ours.csv")
    report_progress(1)


def run_sklearn(directory: Path) -> None:
    report_progress(0)
    pipeline = joblib.load(directory / "pipeline")
    for chunk_index, chunk in enumerate(pd.read_csv(directory / "in.csv", keep_default_na=False, chunksize=CHUNK_SIZE)):
        chunk["score"] = pipeline.decision_function(chunk["text"])
        chunk["prediction"] = pipeline.classes_[(chunk["score"] > 0).astype(int)]
        chunk.to_csv(directory / "theirs.csv", mode="a", header=not chunk_index, index=False)
        report_progress((chunk.index[-1] + 1) / NGRAM_ROW_COUNT)


def run_fasttext(directory: Path) -> None:
    import fasttext

    report_progress(0)
    model = fasttext.load_model(str(directory / "fasttext.bin"))
    with (
        (directory / "in.csv").open(encoding="utf-8", newline="") as input_file,
        (directory / "theirs.csv").open("w", encoding="utf-8", newline="") as output_file,
    ):
        reader, writer, row_count = csv.reader(input_file), csv.writer(output_file), 0
        writer.writerow([*next(reader), "prediction", "score"])
        while rows := list(islice(reader, CHUNK_SIZE)):
            labels, scores = model.predict([_clean_for_fasttext(text) for _, text, _ in rows])
            writer.writerows([*row, label[0], score[0]] for row, label, score in zip(rows, labels, scores, strict=True))
            row_count += len(rows)
            report_progress(row_count / NGRAM_ROW_COUNT)


def _clean_for_fasttext(text: str) -> str:
    return " ".join(text.casefold().split())
