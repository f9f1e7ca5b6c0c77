from functools import cache

import numpy as np
import pytest
from sklearn.metrics import f1_score

import offlang
from common.data.group_splitter import GroupSplitter
from offlang.methods.blend import BlendedClassifier
from offlang.methods.network_ensemble import NetworkEnsemble
from offlang.methods.ngram import NgramClassifier
from offlang.model.training_set import TrainingSet
from tests.support import COPY_FUNCTIONS, create_varied_task
from wlvrit.self_ensemble import SelfEnsemble

TEXTS, LABELS = create_varied_task(600)
TEST_TEXTS, TEST_LABELS = create_varied_task(2000, seed=1)
COPIED_INDICES = {
    "all rows": list(range(600)) * 2,
    "some rows": list(range(101)) * 5,
    "one class": [index for index, label in enumerate(LABELS) if label == "OFF"] * 3,
    "one comment": [LABELS.index("OFF")] * 500,
}


@cache
def compute_scores(copied_indices=()):
    """Return the holdout and test macro F1 of the shuffled task, with a copy of the text at each index."""
    functions, random = list(COPY_FUNCTIONS.values()), np.random.default_rng(0)
    texts = TEXTS + [random.choice(functions)(TEXTS[index], number) for number, index in enumerate(copied_indices)]
    labels = LABELS + [LABELS[index] for index in copied_indices]
    order = random.permutation(len(texts))
    model = offlang.train([texts[index] for index in order], [labels[index] for index in order])
    test_f1 = f1_score(TEST_LABELS, model.predict(TEST_TEXTS), average="macro")
    return model.description_["held_out"]["macro_f1"], test_f1


@pytest.mark.parametrize("name", COPIED_INDICES)
def test_copies_change_neither_holdout_score_nor_test_score(name):
    assert compute_scores(tuple(COPIED_INDICES[name])) == pytest.approx(compute_scores(), abs=0.03)


@pytest.mark.parametrize("name", COPY_FUNCTIONS)
def test_copy_joins_group_of_original_and_is_not_trained_on(name):
    copies = [COPY_FUNCTIONS[name](text, index) for index, text in enumerate(TEXTS)]
    examples = TrainingSet.build(copies + TEXTS, LABELS * 2, 5)
    copy_groups, original_groups = np.split(examples.splitter.group_hashes, 2)
    assert (copy_groups == original_groups).all()
    assert len(set(original_groups)) == examples.repeat_counts.sum() == len(TEXTS)


@pytest.mark.parametrize(
    "template", ["[QUOTE=user{1}]{0}[/QUOTE] Agreed, well said", '<blockquote cite="{1}">{0}</blockquote>']
)
def test_quotation_joins_group_of_original(template):
    originals, labels = [*TEXTS, "You fool"], [*LABELS, "OFF"]
    replies = [template.format(text, index) for index, text in enumerate(originals)]
    examples = TrainingSet.build(replies + originals, labels * 2, 5)
    reply_groups, original_groups = np.split(examples.splitter.group_hashes, 2)
    assert (reply_groups == original_groups).all()
    assert len(set(original_groups)) == len(originals)


@pytest.mark.parametrize("reply", ["Idiot", "Only an idiot would write that, and I have read a lot of nonsense here."])
def test_reply_with_another_label_than_quoted_comment_is_trained_on(reply):
    comment = "the bus was late again this morning"
    examples = TrainingSet.build([comment, f"[quote]{comment}[/quote] {reply}", *TEXTS], ["NOT", "OFF", *LABELS], 5)
    assert examples.splitter.group_hashes[0] == examples.splitter.group_hashes[1]
    assert examples.repeat_counts[:2].tolist() == [1, 1]


def test_short_retweets_form_one_group_with_original():
    texts = ["Nice one", "RT @a: Nice one", "You fool", "RT @b: You fool!"]
    examples = TrainingSet.build(texts, ["NOT", "NOT", "OFF", "OFF"], 1)
    assert examples.apply_repeat_counts().texts == ["Nice one", "You fool"]
    assert examples.count_eligible_groups() == {"NOT": 1, "OFF": 1}


def test_near_duplicates_with_different_labels_are_both_trained_on():
    texts = ["you are a very nice person to talk to", "you are not a very nice person to talk to"]
    examples = TrainingSet.build([*texts, *TEXTS], ["NOT", "OFF", *LABELS], 5)
    assert examples.splitter.group_hashes[0] == examples.splitter.group_hashes[1]
    assert examples.repeat_counts[:2].tolist() == [1, 1]


@pytest.mark.parametrize(("majority_count", "expected_labels"), [(2, ["NOT", "OFF"]), (3, ["OFF"])])
def test_outvoted_label_of_duplicates_is_discarded(majority_count, expected_labels):
    labels = ["NOT"] + ["OFF"] * majority_count
    examples = TrainingSet.build(["you fool"] * len(labels) + TEXTS, labels + LABELS, 5).apply_repeat_counts()
    assert examples.labels[: -len(TEXTS)] == expected_labels


def test_class_is_kept_if_all_its_examples_are_outvoted():
    examples = TrainingSet.build(["you fool"] * 4, ["NOT", "OFF", "OFF", "OFF"], 1)
    assert examples.apply_repeat_counts().labels == ["NOT", "OFF"]


def test_single_template_trains_with_warning(caplog):
    texts = [
        f"this is what a {word} would write in comment {number}" for number in range(20) for word in ("fool", "pal")
    ]
    assert offlang.train(texts, ["OFF", "NOT"] * 20).description_["held_out"]["n"] == 8
    assert "the metrics are biased upwards" in caplog.text


def test_has_seen_recognizes_copies_with_equal_keys():
    copies = [COPY_FUNCTIONS[name](TEXTS[0], 1) for name in ("retweet", "punctuation", "hashtag")]
    model = offlang.Model().fit(TEXTS[:50], LABELS[:50])
    assert model.has_seen([*copies, TEXTS[50]]).tolist() == [True, True, True, False]


class NetworkStub(NgramClassifier):
    def fit(self, texts, labels, validation=None):
        self.texts_ = texts
        return super().fit(texts, labels)


@pytest.mark.parametrize("name", ["blend", "networks", "self-ensemble"])
def test_nested_splits_keep_groups_together(name, monkeypatch):
    monkeypatch.setattr(NetworkEnsemble, "_fit", lambda self, training, _: self._fit_members(self.classifier, training))
    texts, labels, indices = TEXTS[:120], np.repeat(LABELS[:40], 3), np.arange(120)
    splitter = GroupSplitter((indices // 3).astype(np.uint64), indices % 3 == 0, indices < 30)
    if name == "blend":
        members = [BlendedClassifier(NetworkStub(), NetworkStub(), splitter=splitter).fit(texts, labels).transformer_]
    elif name == "networks":
        members = NetworkEnsemble(NetworkStub(), 2, splitter=splitter).fit(texts, labels).members_
    else:
        ensemble = SelfEnsemble(NetworkStub(), splitter=splitter)
        monkeypatch.setattr(NetworkStub, "predict", lambda self, texts: self.classes_)
        members = [member.model for member in ensemble.fit(texts, labels).members_]
    for member in members:
        is_trained = np.isin(texts, member.texts_).reshape(40, 3)
        assert set(is_trained.sum(axis=1)) == {0, 3}
        assert is_trained[:10].all()
