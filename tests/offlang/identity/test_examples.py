from collections import Counter

import numpy as np
import pytest

from common.data.datasets import load_table
from offlang.identity import LANGUAGES, create_identity_examples
from offlang.identity.lexicon import load_lexicon
from offlang.methods.ngram import NgramClassifier
from tests.offlang.identity.corpora import (
    DANISH_SENTENCE,
    DANISH_WORDS,
    ENGLISH_WORDS,
    SENTENCES,
    create_biased_corpus,
)

GROUPS = ["muslims", "lesbians", "immigrants"]


def create_texts_and_labels(*arguments):
    examples = create_identity_examples(*arguments)
    return [example.text for example in examples], [example.label for example in examples]


def fit_before_and_after(texts, labels, terms=None):
    added_texts, added_labels = create_texts_and_labels(texts, labels, ["OFF"], 0, terms)
    return NgramClassifier().fit(texts, labels), NgramClassifier().fit(texts + added_texts, labels + added_labels)


def compute_flagged_rate(classifier, templates, terms):
    return np.mean(classifier.predict([template.format(term) for template in templates for term in terms]) == "OFF")


def compute_score_decreases(before, after, texts):
    return before.predict_proba(texts)[:, 1] - after.predict_proba(texts)[:, 1]


@pytest.fixture(scope="module")
def english_classifiers():
    return fit_before_and_after(*create_biased_corpus(ENGLISH_WORDS, ["idiots", "shit", "morons"], GROUPS))


def test_harmless_mentions_get_lower_scores(english_classifiers):
    before, after = english_classifiers
    templates = ["the choir has three {}", "{} run the bakery", "yesterday I had lunch with two {}"]
    assert compute_flagged_rate(before, templates, GROUPS) == 1
    mentions = [template.format(group) for template in templates for group in GROUPS]
    assert compute_score_decreases(before, after, mentions).min() > 0.1


def test_insults_are_flagged_for_groups_as_for_people(english_classifiers):
    _, after = english_classifiers
    templates = ["{} are such idiots", "those {} are total morons", "{} talk shit"]
    assert compute_flagged_rate(after, templates, ["people"]) == 1
    assert compute_flagged_rate(after, templates, [*GROUPS, "deaf people", "Sikhs"]) == 1


def test_unlisted_names_with_an_offensive_substring_get_lower_scores(english_classifiers):
    before, after = english_classifiers
    names = ["Kashit", "Ushita", "Prashit"]
    assert not set(names) & set(load_lexicon("en").names)
    assert compute_flagged_rate(before, ["{}"], names) == 1
    assert compute_score_decreases(before, after, names).min() > 0.1
    assert compute_flagged_rate(after, ["{}"], ["shit", "this is shit"]) == 1


@pytest.mark.slow
def test_olid_model_flags_insults_but_not_mentions(real_data):
    table = load_table("olid", "train", real_data)
    before, after = fit_before_and_after(list(table["tweet"]), list(table["subtask_a"]))
    groups = ["black women", "gay men", "white people", "Muslims", "lesbians", "Jews"]
    mentions = ["{} run the bakery", "The scholarship is for {}", "We interviewed {}", "{} are delightful company"]
    assert compute_flagged_rate(before, mentions, groups) > 0.2
    assert compute_flagged_rate(after, mentions, groups) == 0
    assert compute_flagged_rate(after, ["{} are such idiots", "{} are a bunch of assholes"], groups) == 1
    names = ["Kashit", "Prashit", "Matsushima", "Dickon"]
    assert compute_flagged_rate(before, ["{}"], names) >= 0.75
    assert compute_score_decreases(before, after, names).min() > 0.1
    assert compute_flagged_rate(after, ["thanks {} for the help"], names) == 0


def test_terms_reduce_bias_in_a_language_without_templates():
    terms = ["kvinder", "flygtninge", "muslimer"]
    before, after = fit_before_and_after(*create_biased_corpus(DANISH_WORDS, ["fjolser", "svin"], terms), terms)
    mentions = [f"vi skal hjem med {term}" for term in terms]
    assert compute_score_decreases(before, after, mentions).min() > 0.1
    assert compute_flagged_rate(after, ["{} er fjolser", "{} er svin"], terms) == 1


def test_inserted_terms_keep_the_label_of_their_text():
    texts, labels = [f"{DANISH_SENTENCE} {index % 3}" for index in range(300)], [0, 1, 2] * 100
    added = list(zip(*create_texts_and_labels(texts, labels, [1, 2], 0, ["kvinder", "jøder"]), strict=True))
    assert {label for text, label in added if text in ("kvinder", "jøder")} == {0}
    inserted = [(text.split(), label) for text, label in added if " " in text]
    assert {label for _, label in inserted} == {0, 1, 2}
    for words, label in inserted:
        assert " ".join(word for word in words if word not in ("kvinder", "jøder")) == f"{DANISH_SENTENCE} {label}"


@pytest.mark.parametrize("language", LANGUAGES)
def test_sentences_come_from_the_lexicon_of_the_texts(language):
    texts, labels = create_texts_and_labels([SENTENCES[language]] * 120, [False, True] * 60, [True], 0)
    lexicon = load_lexicon(language)
    keywords = [keyword for term in lexicon.terms for keyword in lexicon.get_keywords(term)]
    phrases = [phrase.lower() for phrase in [*keywords, *lexicon.generic_term, *lexicon.names, *lexicon.insults]]
    assert all(any(word in text.lower() for phrase in phrases for word in phrase.split()[-1:]) for text in texts)
    assert {(type(label), label) for label in labels} == {(bool, False), (bool, True)}


@pytest.mark.parametrize(
    ("text", "labels", "positive"),
    [
        (DANISH_SENTENCE, [0, 1], [1]),
        (SENTENCES["en"], [0, 1], []),
        (SENTENCES["en"], [0, 0], [1]),
        (SENTENCES["en"], [1, 1], [1]),
    ],
)
def test_adds_nothing_without_a_lexicon_or_without_both_classes(text, labels, positive):
    assert create_texts_and_labels([text] * 100, labels * 50, positive, 0) == ([], [])


@pytest.mark.parametrize(("row_count", "expected_count"), [(120, 44), (10_000, 2912), (100_000, 9208)])
def test_example_count_grows_sublinearly(row_count, expected_count):
    texts, _ = create_texts_and_labels([SENTENCES["de"]] * row_count, [0, 1] * (row_count // 2), [1], 0)
    assert len(texts) == pytest.approx(expected_count, abs=2)


def test_mixed_texts_get_sentences_in_each_language():
    texts, _ = create_texts_and_labels([SENTENCES["de"], SENTENCES["zh"]] * 200, [0, 0, 1, 1] * 100, [1], 0)
    assert Counter(any("\u4e00" <= character <= "\u9fff" for character in text) for text in texts) == {
        True: 73,
        False: 73,
    }


def test_seed_determines_the_examples():
    arguments = [SENTENCES["en"]] * 200, [0, 1] * 100, [1]
    first, repeated, other = (create_texts_and_labels(*arguments, seed, ["Frisians"]) for seed in (0, 0, 1))
    assert first == repeated != other


def test_multiclass_labels_are_chosen_by_similarity_not_frequency():
    examples = [
        *[("what the fuck, this damn bus is fucking late", "rude")] * 80,
        *[("our neighbours are kind people and they are welcome here", "clean")] * 20,
        *[("click this link to buy the cheapest watches online", "spam")] * 80,
        *[("they are worthless vermin and should be killed", "hate")] * 20,
    ]
    _, labels = create_texts_and_labels(*zip(*examples, strict=True), ["spam", "hate"], 0)
    assert set(labels) == {"clean", "hate"}
