import json
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import fasttext
import numpy as np
import pytest
from packaging.requirements import Requirement

import offlang
from brums.classifier import NetworkClassifier
from brums.settings import NetworkTraining, SkipGramConfig
from brums.skip_gram import train_skip_gram
from brums.vector_files import read_vec_file, write_vec_file
from brums.vectors import load_vectors, train_corpus_vectors
from common import progress
from common.errors import InputError
from tests.support import ROOT, WORDS, create_toy_task, get_fast_options, get_saved_model_path, write_toy_vectors

SMALL_SKIP_GRAM = SkipGramConfig(20, epochs=5, min_tokens=0, buckets=1000)
VEC_CONTENT = b"3 2\nfilm 1 2 \nsong 3 4 \nidiot 5 6 \n"


@pytest.fixture
def vec_path(tmp_path):
    return tmp_path / "words.vec"


@pytest.mark.parametrize(
    "content",
    [VEC_CONTENT, b"\xef\xbb\xbf" + VEC_CONTENT.replace(b" \n", b"\r\n"), VEC_CONTENT + b"\n", VEC_CONTENT[:-2]],
)
def test_read_vec_file_keeps_only_the_requested_words(vec_path, content):
    vec_path.write_bytes(content)
    vectors = read_vec_file(vec_path, {"film", "idiot", "absent"})
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"film": [1, 2], "idiot": [5, 6]}


def test_read_vec_file_normalizes_words_to_nfc(vec_path):
    vec_path.write_text("1 2\ngru\u0308n 1 2\n", encoding="utf-8")
    assert read_vec_file(vec_path, {"grün"})["grün"].tolist() == [1, 2]


def test_read_vec_file_streams_with_bounded_memory(vec_path):
    write_toy_vectors(vec_path, [f"word{index}" for index in range(4000)], dimensions=100)
    tracemalloc.start()
    read_vec_file(vec_path, {"word7"})
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < vec_path.stat().st_size / 10


def test_write_vec_file_round_trips_exactly(vec_path):
    vector = np.random.default_rng(0).normal(size=50).astype(np.float32)
    write_vec_file(vec_path, {"അത്": vector})
    np.testing.assert_array_equal(read_vec_file(vec_path, {"അത്"})["അത്"], vector)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (VEC_CONTENT[4:], "word count and dimensions"),
        (b"", "word count and dimensions"),
        (VEC_CONTENT[:-11], "declares 3 words but contains 2"),
        (VEC_CONTENT[:-4], "last line"),
        (VEC_CONTENT.replace(b"1 2", b"1,5 2"), "line 2"),
        (VEC_CONTENT.replace(b"1 2", b"nan 2"), "line 2"),
        (VEC_CONTENT.replace(b"film", b"Kino"), "none of the training words"),
    ],
)
def test_load_vectors_rejects_a_malformed_vec_file(vec_path, content, expected_message):
    vec_path.write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        load_vectors(vec_path, {"film"})


def test_lookup_returns_deterministic_distribution_matched_noise_for_unknown_words(vec_path):
    vector = np.random.default_rng(0).normal(3, 0.5, 2000)
    write_vec_file(vec_path, {"film": vector})
    vectors = load_vectors(vec_path, {"film"})
    first, second = vectors.lookup(["absent", "other"])
    assert (first.mean(), first.std()) == pytest.approx((3, 0.5), abs=0.05)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(vectors.lookup(["other"])[0], second)


def test_load_vectors_matches_fasttext_and_rejects_a_truncated_bin_file(tmp_path):
    path = tmp_path / "words.bin"
    train_skip_gram([[*text.split(), "முட்டாள்"] for text in create_toy_task(200)[0]], SMALL_SKIP_GRAM, path)
    words = ["idiot", "idiots", "முட்டாள்", "முட்டாள்கள்", "grün", "a", "😀"]
    vectors = load_vectors(path, ()).lookup(words)
    np.testing.assert_allclose(vectors, list(map(fasttext.load_model(str(path)).get_word_vector, words)), atol=1e-6)
    assert np.isfinite(vectors).all()
    assert vectors[1].any()

    content = path.read_bytes()
    for length in (0, 50, 120, len(content) // 2, len(content) - 1):
        (tmp_path / f"{length}.bin").write_bytes(content[:length])
        with pytest.raises(InputError, match="not a complete"):
            load_vectors(tmp_path / f"{length}.bin", ())


def test_train_skip_gram_reports_progress_and_stops_when_interrupted(tmp_path):
    def raise_interrupt(fraction):
        assert 0 <= fraction < 1
        raise KeyboardInterrupt

    unbounded_settings = replace(SMALL_SKIP_GRAM, epochs=10**9)
    with progress.use_listener(raise_interrupt), pytest.raises(KeyboardInterrupt):
        train_skip_gram([["some", "words"]], unbounded_settings, tmp_path / "words.bin")
    assert not (tmp_path / "words.bin").exists()


def test_train_corpus_vectors_rejects_empty_texts():
    with pytest.raises(InputError, match="no words"):
        train_corpus_vectors([[], []], SMALL_SKIP_GRAM)


def test_extra_words_are_the_first_valid_tokens_and_do_not_change_the_noise(vec_path):
    vec_path.write_text("7 2\nFilm 9 9\nnew_york 9 9\nsong 30 40\nfilm 1 3\nclown 50 60\nrare 70 80\nidiot 1 3\n")
    vectors = load_vectors(vec_path, {"film", "idiot"}, max_extra_words=2)
    assert list(vectors.word_to_index) == ["song", "film", "clown", "idiot"]
    assert vectors.lookup(["song", "clown", "idiot"]).tolist() == [[30, 40], [50, 60], [1, 3]]
    assert vectors.noise == [2, 1]
    np.testing.assert_array_equal(vectors.lookup(["rare"]), load_vectors(vec_path, {"film", "idiot"}).lookup(["rare"]))
    with pytest.raises(InputError, match="none of the training words"):
        load_vectors(vec_path, {"absent"}, max_extra_words=2)


@pytest.fixture
def synonym_file(vec_path):
    """`moron` is in no training text, and has the vector of `idiot`."""
    vectors = read_vec_file(write_toy_vectors(vec_path), WORDS)
    write_vec_file(vec_path, {**vectors, "moron": vectors["idiot"]})
    return vec_path


@pytest.mark.slow
def test_network_classifier_looks_up_unseen_words_without_training_differently(synonym_file):
    settings = NetworkTraining(learning_rate=0.01, batch_size=16, epochs=2)
    texts = ["the idiot", "the moron", "the absent"]
    default, restricted = (
        NetworkClassifier("lstm-attention", str(synonym_file), settings, **options)
        .fit(*create_toy_task(64))
        .predict_proba(texts)
        for options in ({}, {"max_extra_words": 0})
    )
    np.testing.assert_allclose(default[1], default[0], atol=1e-6)
    assert abs(restricted[1, 0] - restricted[0, 0]) > 1e-3
    np.testing.assert_allclose(default[[0, 2]], restricted[[0, 2]], atol=1e-5)


@pytest.mark.parametrize("value", [-1, None, 1.5])
def test_fit_rejects_invalid_max_extra_words(toy_vectors, value):
    with pytest.raises(InputError, match="max_extra_words"):
        NetworkClassifier("cnn-2d", toy_vectors, max_extra_words=value).fit(*create_toy_task(8))


@pytest.mark.slow
def test_saved_model_keeps_the_vectors_of_unseen_words(synonym_file, tmp_path):
    options = get_fast_options("cnn-2d", None, str(synonym_file))
    model = offlang.train(*create_toy_task(100), out=tmp_path / "model", positive=["rude"], **options)
    expected_vector = read_vec_file(synonym_file, {"moron"})["moron"]
    synonym_file.unlink()
    loaded, texts = offlang.load(tmp_path / "model"), ["moron", "the moron was very", "absent", "lovely"]
    np.testing.assert_array_equal(loaded.estimator_.vectors_.lookup(["moron"])[0], expected_vector)
    np.testing.assert_allclose(loaded.predict_proba(texts), model.predict_proba(texts), atol=1e-6)
    assert loaded.predict(texts[:2]).tolist() == ["rude", "rude"]


def test_without_fasttext_only_corpus_vectors_and_bin_files_are_rejected(tmp_path, toy_vectors, monkeypatch):
    monkeypatch.setitem(sys.modules, "fasttext", None)
    monkeypatch.setattr(NetworkClassifier, "fit", lambda *arguments, **options: pytest.fail("training started"))
    (tmp_path / "words.bin").touch()
    for vectors, operation in ((None, "Training word vectors"), (tmp_path / "words.bin", "Reading")):
        with pytest.raises(InputError, match=f"{operation}.* needs the fasttext package.*Windows.*FILE.vec"):
            offlang.train(*create_toy_task(100), method="cnn-2d", positive=["rude"], vectors=vectors)
    assert list(load_vectors(Path(toy_vectors), {"film"}).word_to_index) == ["film"]
    for name in ("cnn-2d", "lstm-gru-attention"):
        expected = json.loads(get_saved_model_path(f"{name}.json").read_text("utf-8"))
        assert (
            offlang.load(get_saved_model_path(name)).predict(expected["texts"][:3]).tolist()
            == expected["predictions"][:3]
        )


def test_requirements_include_fasttext_except_on_windows():
    (line,) = (line for line in (ROOT / "requirements.txt").read_text().splitlines() if line.startswith("fasttext"))
    marker = Requirement(line).marker
    assert [marker.evaluate({"sys_platform": name}) for name in ("linux", "darwin", "win32")] == [True, True, False]
