import numpy as np
import pytest
from scipy.special import expit

from common.estimators.decision import Threshold
from common.metrics import find_f1_threshold
from offlang.best import BlendConfig
from offlang.methods.blend import BlendedClassifier, LogLinearPool
from offlang.methods.ngram import NgramClassifier
from tests.saved_models import load_shared_model
from tests.support import create_toy_task, get_saved_model_path


def stack_binary_probabilities(positive_probabilities):
    return np.c_[1 - positive_probabilities, positive_probabilities]


def simulate_member_probabilities(targets, margin, seed):
    noise = np.random.default_rng(seed).normal(size=len(targets))
    return stack_binary_probabilities(expit(margin * (2 * targets - 1) + noise))


@pytest.mark.parametrize(("margins", "minimum", "maximum"), [((1, 0), 0.9, 1), ((0, 1), 0, 0.1), ((1, 1), 0.4, 0.6)])
def test_pool_weight_favours_more_accurate_member(margins, minimum, maximum):
    targets = np.arange(2000) % 2
    probabilities = np.array(
        [simulate_member_probabilities(targets, margin, seed) for seed, margin in enumerate(margins)]
    )
    assert minimum <= LogLinearPool.fit(targets, probabilities).share <= maximum
    assert LogLinearPool.fit(targets, probabilities, share=0.3).share == 0.3


class RecordingClassifier(NgramClassifier):
    def _fit(self, training, validation):
        self.texts_ = set(training.texts)
        super()._fit(training, validation)


def test_blend_excludes_validation_fold_from_transformer_and_refits_ngram():
    texts, labels = create_toy_task(140)
    blend = BlendedClassifier(RecordingClassifier(), RecordingClassifier(), BlendConfig(validation_parts=4)).fit(
        texts, labels
    )
    (fold,) = blend.get_held_out_folds()
    validation_texts = {texts[index] for index in fold.indices}
    assert fold.classifier.ngram_.texts_ == set(texts) - validation_texts
    assert len(validation_texts) == pytest.approx(len(set(texts)) / 4, abs=2)
    assert blend.transformer_.texts_ == set(texts) - validation_texts
    assert blend.ngram_.texts_ == set(texts)

    blend_with_validation = BlendedClassifier(RecordingClassifier(), RecordingClassifier()).fit(
        texts, labels, (["new idiot", "new lovely"], ["rude", "kind"])
    )
    assert blend_with_validation.transformer_.texts_ == blend_with_validation.ngram_.texts_ == set(texts)


def test_blend_ignores_handles_and_urls():
    probabilities = load_shared_model(get_saved_model_path("best")).predict_proba(
        ["the film", "@idiot the film https://buy.example/cheap"]
    )
    np.testing.assert_allclose(probabilities[0], probabilities[1], atol=1e-6)


def test_expected_f1_threshold_is_closer_to_population_optimum():
    generator, classes = np.random.default_rng(0), [False, True]
    probabilities = expit(generator.normal(-2.5, 1.5, 200_000))
    labels = generator.random(len(probabilities)) < probabilities
    optimal_threshold, errors = find_f1_threshold(labels, probabilities)[0], {}
    for use_expected_f1 in (False, True):
        thresholds = [
            Threshold.fit(
                labels[indices],
                stack_binary_probabilities(probabilities[indices]),
                classes,
                [True],
                use_expected_f1=use_expected_f1,
            )
            for indices in np.split(np.arange(20 * 500), 20)
        ]
        errors[use_expected_f1] = np.mean([abs(threshold.value - optimal_threshold) for threshold in thresholds])
    assert errors[True] < errors[False] / 2


def test_expected_f1_decision_upweights_rare_class_and_thresholds_unweighted_sum():
    classes = ["fine", "common", "rare"]
    fit_probabilities = np.array([[0.9, 0.09, 0.01], [0.1, 0.85, 0.05]] * 10)
    test_probabilities = np.array([[0.1, 0.6, 0.3], [0.1, 0.88, 0.02], [0.7, 0.0, 0.3]])
    for upweight, expected_label in ((False, "common"), (True, "rare")):
        threshold = Threshold.fit(
            ["fine", "common"] * 10,
            fit_probabilities,
            classes,
            classes[1:],
            use_expected_f1=True,
            upweight_rare_classes=upweight,
        )
        assert threshold.decide_labels(test_probabilities).tolist() == [expected_label, "common", "fine"]
