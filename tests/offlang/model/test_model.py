"""The contract of `Model`, for every trainable method."""

import json
import unicodedata

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import offlang
from brums.catalogue import NETWORKS
from common import progress
from common.text import normalize_text
from common.transformer.checkpoint import Checkpoint
from offlang.methods import registry
from tests.support import create_toy_task, get_fast_options, get_saved_model_path, write_toy_vectors

CLASSES = ("kind", "rude", "spam")
TEXTS, LABELS = create_toy_task(150, classes=CLASSES)
TEST_TEXTS, TEST_LABELS = create_toy_task(30, seed=1, classes=CLASSES)
REFITTED_METHODS = [spec.name for spec in registry.METHODS.values() if spec.is_refitted]
# Tracing costs each Keras method several seconds, so `best`, which fine-tunes XLM-R, represents them.
QUICK_TEST_METHODS = (*REFITTED_METHODS, "best")
METHODS = [
    pytest.param(name, marks=[] if name in QUICK_TEST_METHODS else [pytest.mark.slow])
    for name in (*REFITTED_METHODS, *NETWORKS, "bert", "xlmr", "best", "mbert+mse", "xlmr+ase+lm")
]
# Both words have the same consonants. The first has a vowel sign that NFD decomposes.
POSITIVE_WORD, NEGATIVE_WORD = "கொட்டு", "காட்டி"


@pytest.fixture(scope="module", params=METHODS)
def fitted_model(request, checkpoints, toy_vectors):
    return offlang.Model(positive=["rude", "spam"], **get_fast_options(request.param, checkpoints, toy_vectors)).fit(
        TEXTS, LABELS
    )


def test_model_learns_three_classes_with_original_labels(fitted_model):
    assert fitted_model.classes_.tolist() == list(CLASSES)
    assert fitted_model.score(TEST_TEXTS, TEST_LABELS) >= 0.9
    assert repr(clone(fitted_model)) == repr(fitted_model)


def test_predict_proba_is_independent_of_batch(fitted_model):
    texts = ["", "😀", "idiot", "lovely film " * 200, "x" * 500, "half \ud83d", "\u200b " * 99, *TEST_TEXTS[:3]]
    probabilities = fitted_model.predict_proba(texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(probabilities, [fitted_model.predict_proba([text])[0] for text in texts], atol=1e-5)


def test_predict_detects_offensive_suffix_of_long_text(fitted_model):
    harmless_text = "the film was lovely " * 300
    # The offensive suffix spans a full window, as the toy task has no label for a text with keywords of two classes.
    assert fitted_model.predict([harmless_text, harmless_text + "the song was idiot " * 4]).tolist() == ["kind", "rude"]


def test_save_preserves_predictions_and_omits_texts_and_paths(fitted_model, tmp_path, checkpoints, toy_vectors):
    fitted_model.save(tmp_path / "model")
    loaded_model = offlang.load(tmp_path / "model")
    texts = [*TEST_TEXTS, "words it never saw", "lovely film " * 50 + "buy"]
    np.testing.assert_allclose(loaded_model.predict_proba(texts), fitted_model.predict_proba(texts), atol=1e-5)
    assert loaded_model.predict(texts).tolist() == fitted_model.predict(texts).tolist()
    assert loaded_model.has_seen([f"@user {TEXTS[0].upper()}", "new"]).tolist() == [True, False]
    assert (loaded_model.method, loaded_model.positive_) == (fitted_model.method, ["rude", "spam"])

    files = [path for path in (tmp_path / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {".json", ".safetensors"}
    private_strings = [*(text for text in TEXTS if len(text.split()) > 2), str(tmp_path.parent)]
    assert not [string for path in files for string in private_strings if string.encode() in path.read_bytes()]
    for manifest in (json.loads(path.read_text()) for path in files if path.name == "part.json"):
        if isinstance(words := manifest["values"].get("words"), list):
            assert words == sorted(words)


@pytest.mark.parametrize("method", [param for param in METHODS if param.values[0] in (*REFITTED_METHODS, *NETWORKS)])
def test_predict_is_invariant_to_tamil_unicode_variants(method, tmp_path):
    texts = [f"படம் {word} {number}" for number in range(30) for word in (POSITIVE_WORD, NEGATIVE_WORD)]
    vectors = write_toy_vectors(tmp_path / "tamil.vec", [POSITIVE_WORD, NEGATIVE_WORD, "படம்"])
    model = offlang.Model(**get_fast_options(method, None, vectors)).fit(texts, ["OFF", "NOT"] * 30)
    spellings = [
        POSITIVE_WORD,
        unicodedata.normalize("NFD", POSITIVE_WORD),
        POSITIVE_WORD.replace("்", "்\u200c"),
        POSITIVE_WORD.replace("்", "்\u200d"),
    ]
    assert len(set(spellings)) == 4
    assert model.predict([f"படம் {word} 7" for word in (*spellings, NEGATIVE_WORD)]).tolist() == ["OFF"] * 4 + ["NOT"]
    assert np.ptp(model.predict_proba([texts[0], f"{' ' * 99}{texts[0]}\n"]), axis=0).max() < 1e-6
    assert np.ptp(model.predict_proba(spellings), axis=0).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bert", "mbert", "xlmr"])
def test_default_tokenizers_round_trip_cleaned_tamil_words(method):
    tokenizer = Checkpoint.find(registry.get_method(method).default_checkpoint).tokenizer
    segmented = offlang.Model(method, positive="OFF").build_estimator(["NOT", "OFF"]).classifier
    for word in (POSITIVE_WORD, "முட்டாள்"):
        for spelling in (
            word,
            unicodedata.normalize("NFD", word),
            word.replace("்", "்\u200c"),
            word.replace("்", "்\u200d"),
        ):
            token_ids = tokenizer(segmented.classifier.clean(segmented.clean(spelling)))["input_ids"]
            assert tokenizer.decode(token_ids, skip_special_tokens=True) == word == normalize_text(spelling)


def test_model_supports_cross_val_score_and_grid_search():
    binary_labels = [int(label == "rude") for label in LABELS]
    assert cross_val_score(offlang.Model(), TEXTS, binary_labels, cv=2, scoring="roc_auc").min() > 0.95
    grid = [{"method": ["naive-bayes"]}, {"settings": [{"cost": 0.1}, {"cost": 1}]}]
    search = GridSearchCV(offlang.Model(), grid, cv=2, scoring="f1_macro", error_score="raise").fit(TEXTS, LABELS)
    assert search.predict(TEST_TEXTS).tolist() == TEST_LABELS


def test_build_estimator_supports_every_method(checkpoints):
    for name in (name for name in registry.METHODS if "+tl" not in name):
        options = get_fast_options(name, checkpoints, None)
        assert clone(offlang.Model(**options).build_estimator(["NOT", "OFF"])).positive == ["OFF"]


def test_transfer_from_saved_model_maps_multiclass_labels_by_name():
    model = offlang.Model("mbert+tl", "RUDE", checkpoint=get_saved_model_path("bert"))
    transformer = model.build_estimator(["KIND", "RUDE", "SPAM"]).classifier.classifier
    assert transformer.label_map == {"KIND": "kind", "RUDE": "rude", "SPAM": "spam"}


@pytest.mark.slow
def test_transfer_from_saved_model_maps_labels_by_polarity(checkpoints, tmp_path):
    texts, labels = create_toy_task(100)
    options = get_fast_options("xlmr", checkpoints, None)
    offlang.Model(positive="rude", **options).fit(texts, labels).save(tmp_path / "source")
    frozen_settings = {"epochs": 1, "learning_rate": 1e-9}
    reordered_labels = ["a: bad" if label == "rude" else "b: fine" for label in labels]
    model = offlang.Model("xlmr+tl", "a: bad", checkpoint=tmp_path / "source", settings=frozen_settings).fit(
        texts, reordered_labels
    )
    assert model.get_summary()["head_from"] == ["rude", "kind"]
    assert model.score(texts, reordered_labels) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "xlmr+ase+tl"}, "There is no method"),
        ({"positive": "nasty"}, "no such label. The labels are 'kind', 'rude', 'spam'"),
        ({"positive": list(CLASSES)}, "must exclude"),
        ({"target_precision": 0.9}, r"requires the positive \(offensive\) labels.*'kind', 'rude', 'spam'"),
        ({"method": "cnn-2d"}, r"requires the positive \(offensive\) labels"),
        ({"target_precision": 90, "positive": "rude"}, "at most 1"),
        ({"checkpoint": "any"}, "--checkpoint is for"),
        ({"method": "xlmr+tl", "positive": "rude"}, "requires a saved model"),
        ({"settings": {"epochs": 2}}, "ngram.cost"),
    ],
)
def test_fit_rejects_invalid_parameters(options, message):
    with pytest.raises(offlang.InputError, match=message):
        offlang.Model(**options).fit(TEXTS, LABELS)


def record_training_progress(**options):
    fractions = []
    with progress.use_listener(fractions.append):
        offlang.train(TEXTS, LABELS, positive="rude", **options)
    return fractions


def test_train_reports_monotonic_progress_for_ngram():
    assert np.diff(record_training_progress()).min() > -1e-9


@pytest.mark.slow
def test_train_reports_monotonic_and_complete_progress_for_bert(checkpoints):
    fractions = record_training_progress(**get_fast_options("bert", checkpoints, None))
    assert np.diff(fractions).min() > -1e-9
    assert fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("method", ["naive-bayes", "svm"])
def test_baseline_generalizes_in_a_script_without_spaces(method):
    generator = np.random.default_rng(0)
    texts = ["".join(generator.choice(list("我你他们今天看电影很多人说"), 9)) + word for word in ("白痴", "朋友") * 40]
    model = offlang.Model(method, identity_examples=False).fit(texts, ["OFF", "NOT"] * 40)
    assert model.predict(["他说你白痴", "他说你朋友"]).tolist() == ["OFF", "NOT"]


def test_default_model_predicts_the_most_probable_positive_class():
    labels = ["spam" if label == "rude" and index % 7 == 0 else label for index, label in enumerate(LABELS)]
    model = offlang.Model(positive=["rude", "spam"]).fit(TEXTS, labels)
    assert model.threshold_.decide_labels(np.array([[0.01, 0.49, 0.5], [0.01, 0.5, 0.49]])).tolist() == ["spam", "rude"]
