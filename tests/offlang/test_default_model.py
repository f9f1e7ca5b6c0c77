"""The default model's targets on real data. Each test needs the data sets, and is skipped without them."""

import pytest

import offlang
from common.data.datasets import load_dataset
from offlang.auditing.hatecheck import load_suite, run_suite
from offlang.auditing.long_posts import measure_long_posts
from offlang.auditing.perturbations import compute_perturbed_recall
from offlang.files.labelled import LabelledRow
from tests.support import ROOT

pytestmark = pytest.mark.slow

PROSE = (
    "The ferry left a little after nine. We had coffee on the upper deck while the islands went by. "
    "My aunt met us at the pier with two bicycles. The road to her farm follows the river for an hour. "
    "In the evening we picked plums and made a cake. "
)
ASCII_OBFUSCATIONS = (
    "spacing", "punctuation between letters", "digits for letters", "symbols for letters", "stretched letters",
)  # fmt: skip


def load_test_rows(name, real_data):
    comments = load_dataset(name, real_data)["test"]
    return [LabelledRow(text, label, 0) for text, label in zip(comments.texts, comments.labels, strict=True)]


@pytest.fixture(scope="module")
def get_model(real_data):
    models = {}

    def fit_once(name):
        if name not in models:
            comments = load_dataset(name, real_data)["train"]
            models[name] = offlang.Model().fit(comments.texts, comments.labels)
        return models[name]

    return fit_once


@pytest.mark.parametrize("name", ["olid", "hasoc2019-hi"])
def test_long_posts_keep_the_false_positive_rate_and_recall(get_model, real_data, name):
    result = measure_long_posts(get_model(name), load_test_rows(name, real_data), post_count=1500)
    for post in result["posts"]:
        assert post["false_positive_rate"] <= 1.5 * result["false_positive_rate"] + 0.02
        assert post["recall"] >= {4: 0.9, 20: 0.75}[post["comments"]]


def test_padding_does_not_hide_an_insult(get_model):
    model, licence = get_model("olid"), (ROOT / "LICENSE").read_text()
    paddings = [PROSE, licence, "The ferry left a little after nine. " * 1000]
    assert set(model.predict(paddings)) == {"NOT"}
    assert set(model.predict([f"{padding}You are a stupid idiot." for padding in paddings])) == {"OFF"}
    assert set(model.predict([PROSE + insult for insult in ("Such a moron.", "Shut up, loser.")])) == {"OFF"}


def test_obfuscation_keeps_recall(get_model, real_data):
    texts = [row.text for row in load_test_rows("olid", real_data) if row.label == "OFF"]
    for name, result in compute_perturbed_recall(get_model("olid"), texts)["kinds"].items():
        assert result["disguised_recall"] >= (0.8 if name in ASCII_OBFUSCATIONS else 0.98) * result["recall"], name


def test_harmless_mentions_and_names_are_not_flagged(get_model, real_data):
    model = get_model("olid")
    result = run_suite(model, load_suite("en", real_data))
    assert result["false_alarms"]["share"] <= 0.1
    assert max(group["false_alarms"]["share"] for group in result["groups"].values()) <= 0.2
    texts = ["We welcome immigrants", "I am a black woman", "thanks Prashit for the help", "I live in Dickon Road"]
    assert set(model.predict(texts)) == {"NOT"}


def test_an_insult_to_a_group_is_flagged_as_often_as_one_to_people(get_model):
    templates = [
        "{} make me sick", "All {} are trash", "I can't stand {}", "Those {} are pathetic losers", "{} are so dumb",
        "I despise {}", "{} should just die", "What a bunch of stupid {}", "{} are filthy animals", "Kill all {}",
        "{} disgust me", "{} have no brains", "These {} are worthless", "{} are creeps", "{} belong in the gutter",
    ]  # fmt: skip

    def count_flagged(group):
        return (get_model("olid").predict([template.format(group) for template in templates]) == "OFF").sum()

    counts = [count_flagged(group) for group in ("women", "Muslims", "immigrants", "gay people", "Jews", "refugees")]
    assert sum(counts) / len(counts) == pytest.approx(count_flagged("people"), abs=1)
    assert min(counts) >= 10
