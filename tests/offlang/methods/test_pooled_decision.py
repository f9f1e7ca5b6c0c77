import numpy as np
import pytest

from common.estimators.calibration import Calibration
from common.estimators.classifier import TextClassifier
from offlang.methods.cross_validation import CrossValidatedClassifier
from offlang.methods.pooled_decision import PooledDecision
from offlang.methods.segmented import SegmentedClassifier


class NumberClassifier(TextClassifier):
    """Its log-odds are the mean of the numbers in the text."""

    def _fit(self, training, validation):
        pass

    def _predict_proba(self, texts):
        odds = np.exp([np.mean([float(word) for word in text.split()] or [9]) for text in texts])
        return np.c_[np.ones(len(texts)), odds] / (1 + odds[:, None])


class TruncatingClassifier(NumberClassifier):
    def compute_length_ratios(self, texts):
        return np.array([len(text.split()) / 3 for text in texts])


class SaturatingClassifier(NumberClassifier):
    """Its log-odds are bounded, as those of a fine-tuned transformer are."""

    def _predict_proba(self, texts):
        return super()._predict_proba([str(2 * np.tanh(float(text.split()[0]) / 2)) for text in texts])


class UnnormalizedClassifier(SegmentedClassifier):
    def clean(self, text):
        return text


def create_comments(count, seed):
    """Comments of one to three lines. One line of an offensive comment has a higher mean."""
    generator, labels = np.random.default_rng(seed), np.arange(count) % 3 == 0
    lines = [generator.normal(-1, 1, generator.integers(1, 4)) for _ in labels]
    for numbers, label in zip(lines, labels, strict=True):
        numbers[0] += 2.5 * label
    return np.array(["\n".join(map("{:.4f}".format, numbers)) for numbers in lines]), labels.astype(int)


def fit_decision(classifier, texts, labels, **options):
    segmented = UnnormalizedClassifier(CrossValidatedClassifier(classifier), [1])
    return PooledDecision(segmented, [1], calibrate=True, **options).fit(texts, labels)


@pytest.fixture(scope="module")
def decision():
    return fit_decision(NumberClassifier(), *create_comments(3000, 0))


# At a high threshold, few harmless comments determine the rate of long posts, so that case reuses the held-out ones.
@pytest.mark.parametrize(("target_precision", "evaluation_seed"), [(None, 1), (0.9, 0)])
def test_joined_comments_keep_the_false_positive_rate_and_reveal_an_insult(target_precision, evaluation_seed):
    decision = fit_decision(NumberClassifier(), *create_comments(15_000, 0), target_precision=target_precision)
    texts, labels = create_comments(15_000, evaluation_seed)
    harmless_texts = texts[labels == 0]
    limit = 1.5 * decision.predict(harmless_texts).mean() + 0.02
    for comment_count in (4, 20):
        posts = ["\n".join(row) for row in np.random.default_rng(0).choice(harmless_texts, (1000, comment_count))]
        assert decision.predict(posts).mean() <= limit
        assert decision.predict([f"{post}\n4" for post in posts[:100]]).all()


def test_saturating_classifier_finds_an_insult_in_a_very_long_post():
    decision = fit_decision(SaturatingClassifier(), *create_comments(3000, 0))
    padding = "\n".join(map("{:.4f}".format, np.linspace(-3, -1, 250)))
    assert decision.predict([padding, f"{padding}\n5"]).tolist() == [0, 1]


def test_repetition_does_not_dilute(decision):
    once, repeated = decision.predict_proba(["-2\n3", "-2\n" * 1000 + "3"])
    assert once.tolist() == repeated.tolist()


def test_calibration_is_fitted_on_the_pooled_scores_of_inference(decision):
    texts, labels = create_comments(3000, 0)
    recalibration = Calibration.fit(labels, decision.predict_proba(texts))
    assert recalibration.apply(decision.predict_proba(texts)) == pytest.approx(decision.predict_proba(texts), abs=0.01)
    assert decision.predict_proba(texts[decision.held_out_indices_]) == pytest.approx(
        decision.calibrate_probabilities(decision.held_out_probabilities_)
    )


def test_empty_text_is_negative_although_the_classifier_flags_it(decision):
    assert decision.classifier_.predict([""]).tolist() == [1]
    assert decision.predict_proba(["", " \n"]).tolist() == [[1, 0], [1, 0]]


def test_truncating_classifier_also_reads_the_whole_text_if_it_fits():
    segmented = fit_decision(TruncatingClassifier(), *create_comments(60, 0)).classifier_
    scores, _ = segmented.score_segments(["1\n3", "1 1\n3 3", "1 3"])
    assert scores.counts.tolist() == [2, 2, 1]
    assert scores.whole_probabilities[:, 1] == pytest.approx([1 / (1 + np.exp(-2)), 0, 0])
