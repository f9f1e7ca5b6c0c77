import itertools
import time

import numpy as np
import pytest

from common.data.near_duplicates import cluster_near_duplicates
from tests.support import create_varied_task


def find_representatives(texts):
    representatives = cluster_near_duplicates(texts, np.zeros(len(texts), bool)).representatives
    return [texts[index] for index in representatives]


def test_one_edit_is_a_copy_and_a_replaced_word_is_not():
    original = "nobody asked for your opinion about the match last night you clown"
    texts = [original, f"{original} lol", original.replace("opinion", "opinoin s"), original.replace("clown", "muppet")]
    clusters = cluster_near_duplicates([*texts, original[:25]], np.arange(5) == 4)
    assert clusters.representatives.tolist() == [0] * 5
    assert clusters.is_copy[[1, 3, 4]].tolist() == [True, False, True]


@pytest.mark.parametrize("texts", [[""], ["", "a", "idiot", "idiots", "you are a fool", "you are a tool"]])
def test_short_texts_are_not_clustered(texts):
    assert find_representatives(texts) == texts


def test_text_joins_longer_texts_that_contain_it_but_they_are_not_copies():
    original, *others = create_varied_task(13)[0]
    additions = [" ".join(others[start : start + 3]) for start in range(0, 12, 3)]
    texts = [
        original,
        f"{original} {additions[0]}",
        f"{additions[1]} {original}",
        f"{additions[2]} {original} {additions[3]}",
    ]
    clusters = cluster_near_duplicates(texts, np.zeros(4, bool))
    assert clusters.representatives.tolist() == [0] * 4
    assert not clusters.is_copy.any()


def test_text_that_contains_many_texts_merges_at_most_two_of_them():
    texts = create_varied_task(15)[0]
    assert len(set(find_representatives([*texts, " ".join(texts)]))) >= len(texts) - 1


def test_short_phrase_does_not_join_long_texts_that_contain_it():
    others = create_varied_task(8)[0]
    texts = ["what do you mean", *(f"what do you mean {others[i]} {others[i + 1]}" for i in range(0, 8, 2))]
    assert find_representatives(texts) == texts


@pytest.mark.parametrize("template", ["{} sent from my phone with the forum app", "posted in the members area {}"])
def test_boilerplate_does_not_make_short_texts_similar(template):
    texts = [template.format(text) for text in [*create_varied_task(50)[0], "yes", "no", "clown", "thanks"]]
    texts.append(template.format("").strip())
    assert find_representatives(texts) == texts


def test_texts_that_differ_only_in_boilerplate_form_one_cluster():
    originals = [*create_varied_task(50)[0], "clown", "thanks"]
    templates = ["{} sent from my phone with the forum app", "look {} lol", "{}"]
    assert (
        find_representatives([template.format(text) for template in templates for text in originals]) == originals * 3
    )


def test_text_with_many_typos_is_not_boilerplate():
    original = "nobody asked for your opinion about the match last night so keep it to yourself"
    typos = {f"{original[:index]}x{original[index + 1 :]}" for index in range(len(original))}
    assert set(find_representatives([original, *sorted(typos)])) == {original}


def test_chain_of_similar_texts_forms_small_clusters():
    words = [f"{number:x}" for number in np.random.default_rng(0).integers(1 << 20, size=2000)]
    representatives = find_representatives([" ".join(words[start : start + 12]) for start in range(1988)])
    assert 1 < np.unique(representatives, return_counts=True)[1].max() <= 20


def test_templated_texts_form_small_clusters():
    words = " ".join(create_varied_task(5)[0]).split()
    slots = itertools.product(words[:12], words[12:24], words[24:36])
    texts = ["i think that the {} was really {} at the {} on sunday".format(*values) for values in slots]
    assert np.unique(find_representatives(texts), return_counts=True)[1].max() < 0.05 * len(texts)


def test_clusters_are_independent_of_order():
    texts = [f"{text}{suffix}" for text in create_varied_task(100)[0] for suffix in ("", " yes", " no")]
    assert find_representatives(texts[::-1])[::-1] == find_representatives(texts) == np.repeat(texts[::3], 3).tolist()


def test_clustering_takes_near_linear_time():
    texts = create_varied_task(10_000)[0]
    texts += [f"{texts[0]} {index}" for index in range(10_000)]
    start_time = time.process_time()
    assert len(set(find_representatives(texts))) == 10_000
    assert time.process_time() - start_time < 3
