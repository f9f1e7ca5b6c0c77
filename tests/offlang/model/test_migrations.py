import json

import pytest

import offlang
from offlang.model.migrations import FORMAT_VERSION
from offlang.model.text_hashes import TextHashes
from tests.support import create_toy_task, get_saved_model_path

TEXTS, _ = create_toy_task(90, classes=("kind", "rude", "spam"))


def test_format_1_model_recognizes_training_rows_after_saving_again(tmp_path):
    released_model = offlang.load(get_saved_model_path("ngram"))
    released_model.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == FORMAT_VERSION
    for model in (released_model, offlang.load(tmp_path)):
        assert model.has_seen(TEXTS).all()
        # Version 1 of the key removes this whole token, and version 2 does not.
        assert model.has_seen([f"@anna,hello {TEXTS[0]}", "a new comment"]).tolist() == [True, False]


@pytest.mark.parametrize("name", ["bert", "best"])
def test_hashes_of_format_1_checkpoint_combine_with_current_keys(name):
    hashes = TextHashes.read_from_checkpoint(get_saved_model_path(name))
    is_seen = hashes.contains_texts(TEXTS)
    assert 0.7 < is_seen.mean() < 1  # The other rows were its holdout split.
    combined_hashes = hashes.add_keys(["a new comment"])
    assert combined_hashes.key_versions == [1, 2]
    assert combined_hashes.contains_texts([*TEXTS, "RT @a: A new comment!"]).tolist() == [*is_seen, True]


@pytest.mark.parametrize("name", ["ngram", "svm", "naive-bayes"])
def test_format_1_model_pools_long_posts_and_never_flags_empty_text(name):
    model = offlang.load(get_saved_model_path(name))
    padding = "the film was lovely. " * 1000
    assert model.predict([padding, f"{padding}idiot", "", "𝐢𝐝𝐢𝐨𝐭"]).tolist() == ["kind", "rude", "kind", "rude"]
    assert not model.has_unknown_script(["привет"]).any()
