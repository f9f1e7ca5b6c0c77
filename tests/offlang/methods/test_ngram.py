import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from common.estimators.classifier import convert_margins_to_probabilities
from offlang.methods.hashing import count_ngrams
from offlang.methods.ngram import NgramClassifier


def test_ngram_classifier_matches_scikit_learn_pipeline():
    generator = np.random.default_rng(0)
    words = ["you", "idiot", "nice", "day", "बहुत", "अच्छा", "😀", "!"]
    training_texts = [" ".join(generator.choice(words, generator.integers(8))) for _ in range(600)]
    labels = [int("idiot" in text) for text in training_texts]
    texts = ["", "an unseen idiot", "nice nice nice day"]

    counts = sparse.vstack(list(count_ngrams(training_texts + texts, 6, 2)), format="csr")
    counts = counts[:, np.unique(counts[: len(labels)].indices)]
    features = TfidfTransformer(sublinear_tf=True).fit(counts[: len(labels)]).transform(counts)
    svm = LinearSVC(C=0.5, class_weight="balanced").fit(features[: len(labels)], labels)
    expected = convert_margins_to_probabilities(svm.decision_function(features[len(labels) :]))

    classifier = NgramClassifier().fit(training_texts, labels)
    np.testing.assert_allclose(classifier.predict_proba(texts), expected, atol=0.01)
    np.testing.assert_allclose(classifier.predict_proba(texts[1:2]), expected[1:2], atol=0.01)
