import subprocess
import sys
from functools import cache

import numpy as np
import pytest

from brums.batches import iter_training_batches, pad_sequences
from brums.catalogue import NETWORKS
from brums.classifier import NetworkClassifier
from brums.settings import NetworkTraining
from tests.support import ROOT, create_toy_task

SETTINGS = NetworkTraining(max_length=8, learning_rate=5e-3, batch_size=16, epochs=8)
TOKEN_IDS = pad_sequences([[1, 2, 3, 4, 5, 6], [3, 1], [2], []])
# Tracing the training step of a recurrent network dominates its cost, whatever the data size.
NETWORK_NAMES = [name if name == "cnn-2d" else pytest.param(name, marks=pytest.mark.slow) for name in NETWORKS]


@pytest.fixture(scope="module")
def fit_network(toy_vectors):
    """Return a function that fits a network on first use, so that deselected networks are never trained."""
    return cache(lambda name: NetworkClassifier(name, toy_vectors, SETTINGS).fit(*create_toy_task(240)))


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_network_learns_a_separable_task(fit_network, name):
    assert fit_network(name).score(*create_toy_task(60, seed=1)) >= 0.95


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_network_output_is_invariant_to_padding(fit_network, name):
    model = fit_network(name).model_
    probabilities = np.asarray(model(TOKEN_IDS))
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(model(np.pad(TOKEN_IDS, ((0, 0), (0, 7)))), probabilities, atol=1e-5)
    np.testing.assert_allclose(model(TOKEN_IDS[2:, :1]), probabilities[2:], atol=1e-5)


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_predict_proba_is_finite_for_empty_and_one_word_texts(fit_network, name):
    for text in ("", "@someone https://example.org", "idiot", "unheard"):
        assert np.isfinite(fit_network(name).predict_proba([text])).all()


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_predict_proba_uses_the_trained_embeddings(fit_network, name):
    classifier, words = fit_network(name), ["the", "idiot", "lovely"]
    token_ids = np.array([[classifier.vocabulary_[word] for word in words]])
    np.testing.assert_allclose(
        classifier.predict_proba([" ".join(words)])[:, 1:], classifier.model_(token_ids), atol=1e-5
    )
    embeddings = classifier.model_.get_layer("embedding").get_weights()[0][token_ids[0]]
    assert np.array_equal(embeddings, classifier.vectors_.lookup(words)) == (name not in ("pooled-gru", "cnn-2d"))


RELOAD_SCRIPT = """
import sys, keras, numpy as np, brums.layers
from pathlib import Path
for path in Path(sys.argv[1]).glob("*.keras"):
    np.save(path.with_suffix(".npy"), keras.saving.load_model(path)(np.load(path.with_name("ids.npy"))))
"""


@pytest.mark.slow
def test_keras_model_predicts_the_same_after_loading_in_a_new_process(fit_network, tmp_path):
    classifiers = {name: fit_network(name) for name in NETWORKS}
    np.save(tmp_path / "ids.npy", TOKEN_IDS)
    for name, classifier in classifiers.items():
        classifier.model_.save(tmp_path / f"{name}.keras")
    subprocess.run([sys.executable, "-c", RELOAD_SCRIPT, tmp_path], cwd=ROOT, check=True)
    for name, classifier in classifiers.items():
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), classifier.model_(TOKEN_IDS), atol=1e-5)


@pytest.mark.slow
def test_multiclass_fit_learns_and_is_deterministic_for_a_seed(toy_vectors):
    classes = ("kind", "rude", "spam")
    texts, labels = create_toy_task(60, 1, classes)
    first, second = (
        NetworkClassifier("cnn-2d", toy_vectors, SETTINGS).fit(*create_toy_task(240, 0, classes)) for _ in range(2)
    )
    assert first.score(texts, labels) >= 0.95
    np.testing.assert_allclose(first.predict_proba(texts), second.predict_proba(texts), atol=1e-5)


def test_iter_training_batches_yields_each_example_once_per_epoch_with_normalized_weights():
    sequences = [[index + 1] * (index % 7 + 1) for index in range(101)]
    batches = iter_training_batches(sequences, np.arange(101), batch_size=4, seed=0, replica_count=2)
    for _ in range(2):
        seen_targets = []
        for token_ids, targets, weights in (next(batches) for _ in range(26)):
            assert len(token_ids) % 2 == 0
            assert weights.sum() == pytest.approx(1)
            assert (token_ids[:, 0] == targets + 1).all()
            seen_targets += targets[weights > 0].tolist()
        assert sorted(seen_targets) == list(range(101))
