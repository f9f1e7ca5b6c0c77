"""`python -m tests.saved_models` adds missing models of the current format version. Released ones never change."""

import json
import tempfile
from pathlib import Path

import offlang
from offlang.model.model_io import FORMAT_VERSION
from tests.support import create_toy_task, get_fast_options, write_tiny_checkpoint, write_toy_vectors

OUTPUT_DIRECTORY = Path(__file__).parent / str(FORMAT_VERSION)
TEXTS, LABELS = create_toy_task(90, classes=("kind", "rude", "spam"))
TEST_TEXTS = [
    TEXTS[0],
    "idiot",
    "lovely words it never saw",
    "",
    "முட்டாள் 😀 @user",
    "great film " * 30 + "buy cheap",
    "We saw the film. What a cl0wn!\nGreat",
    "𝐢𝐝𝐢𝐨𝐭",
]
SKIP_GRAM_SETTINGS = {"skip_gram.dimensions": 10, "skip_gram.buckets": 100, "skip_gram.min_tokens": 0}


def write_expected_outputs(model, name):
    functions = {"probabilities": model.predict_proba, "predictions": model.predict, "seen": model.has_seen}
    expected = {"texts": TEST_TEXTS, **{key: function(TEST_TEXTS).tolist() for key, function in functions.items()}}
    (OUTPUT_DIRECTORY / f"{name}.json").write_text(json.dumps(expected) + "\n")


with tempfile.TemporaryDirectory() as temporary_directory:
    checkpoints = {
        model_type: write_tiny_checkpoint(Path(temporary_directory, model_type), model_type)
        for model_type in ("bert", "xlm-roberta")
    }
    vectors = write_toy_vectors(Path(temporary_directory, "toy.vec"))
    for method in (
        "ngram",
        "naive-bayes",
        "svm",
        "random-forest",
        "cnn-2d",
        "lstm-gru-attention",
        "bert",
        "xlmr+ase",
        "best",
    ):
        if (OUTPUT_DIRECTORY / method).exists():
            continue
        options = get_fast_options(method, checkpoints, None if method == "cnn-2d" else vectors)
        options["settings"] |= {"cnn-2d": SKIP_GRAM_SETTINGS, "xlmr+ase": {"layers": 1}, "best": {"layers": 1}}.get(
            method, {}
        )
        model = offlang.train(TEXTS, LABELS, positive=["rude", "spam"], **options)
        if method == "lstm-gru-attention":
            del model.estimator_.members_[1:]  # One member keeps the directory within the size limit.
        model.save(OUTPUT_DIRECTORY / method)
        write_expected_outputs(model, method)
if not (OUTPUT_DIRECTORY / "bert-int8").exists():
    offlang.export(OUTPUT_DIRECTORY / "bert", OUTPUT_DIRECTORY / "bert-int8", "litert")
    write_expected_outputs(offlang.load(OUTPUT_DIRECTORY / "bert-int8"), "bert-int8")
