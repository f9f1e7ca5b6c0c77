import subprocess
import sys

import numpy as np
import pytest
import transformers
from scipy.special import softmax

import offlang
from tests.saved_models import load_shared_model
from tests.support import ROOT, create_toy_task, get_saved_model_path

TEXTS = [
    *create_toy_task(60, seed=3, classes=("kind", "rude", "spam"))[0],
    "",
    "😀 @user",
    "lovely film " * 40 + "idiot",
]


@pytest.mark.parametrize(("name", "subdirectory"), [("bert", "."), ("xlmr+ase", "member-2"), ("best", ".")])
def test_hugging_face_export_preserves_labels_and_logits(tmp_path, name, subdirectory):
    model = load_shared_model(get_saved_model_path(name))
    notes = " ".join(offlang.export(model, tmp_path / "out"))
    assert all(step in notes for step in ("Cleaning", "Calibration", "threshold"))
    pipeline = transformers.pipeline("text-classification", str(tmp_path / "out" / subdirectory), top_k=None)
    label_to_logit_by_text = [
        {prediction["label"]: prediction["score"] for prediction in predictions}
        for predictions in pipeline(TEXTS[:20], function_to_apply="none")
    ]
    logits = np.array([[row[label] for label in ("kind", "rude", "spam")] for row in label_to_logit_by_text])
    assert ("n-gram model" in notes) == (name == "best")
    estimator = model.estimator_
    transformer = estimator.members_[1].model if name == "xlmr+ase" else getattr(estimator, "transformer_", estimator)
    expected_probabilities = transformer.predict_proba(TEXTS[:20])
    np.testing.assert_allclose(np.log(softmax(logits, axis=1)), np.log(expected_probabilities), atol=1e-4)
    with pytest.raises(offlang.InputError, match="already exists"):
        offlang.export(model, tmp_path / "out")


@pytest.mark.parametrize("name", ["bert", "xlmr+ase", "best"])
def test_litert_export_matches_original_and_is_batch_independent(tmp_path, name):
    model = load_shared_model(get_saved_model_path(name))
    original_probabilities = model.predict_proba(TEXTS)
    offlang.export(model, tmp_path / "int8", "litert")
    int8_model = offlang.load(tmp_path / "int8")
    int8_probabilities = int8_model.predict_proba(TEXTS)
    np.testing.assert_allclose(int8_probabilities, original_probabilities, atol=0.03)
    np.testing.assert_allclose(int8_probabilities, [int8_model.predict_proba([text])[0] for text in TEXTS], atol=1e-6)
    np.testing.assert_array_equal(model.predict_proba(TEXTS), original_probabilities)
    assert int8_model.threshold_ == model.threshold_


def test_int8_model_predicts_without_importing_tensorflow():
    program = (
        "import sys; from offlang.commands import main; main(); assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    arguments = [sys.executable, "-c", program, "predict", get_saved_model_path("bert-int8"), "-"]
    process = subprocess.run(arguments, input=b"idiot\n", capture_output=True, check=True, cwd=ROOT)
    assert b"idiot,rude," in process.stdout
    assert len(process.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "message"), [("ngram", "Only a transformer"), ("bert-int8", "already quantized to int8")]
)
def test_export_rejects_non_transformer_and_int8_models(tmp_path, name, message):
    with pytest.raises(offlang.InputError, match=message):
        offlang.export(get_saved_model_path(name), tmp_path / "out")
    assert not (tmp_path / "out").exists()
