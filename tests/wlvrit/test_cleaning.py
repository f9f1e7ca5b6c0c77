import json
from importlib.resources import files

import pytest

from wlvrit.cleaning import clean_for_counting, describe_emoji
from wlvrit.wordnet import require_wordnet


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Super👍🏽👍", "Super thumbs up: medium skin tone thumbs up"),
        ("❤\ufe0f Lalettan!", "red heart Lalettan!"),
        ("#\ufe0f\u20e3 അവന്\u200d", "keycap: # അവന്\u200d"),
    ],
)
def test_describe_emoji_replaces_only_emoji(text, expected):
    assert describe_emoji(text) == expected


def test_describe_emoji_names_every_emoji_in_demoji():
    for emoji, name in json.loads(files("demoji").joinpath("codes.json").read_text(encoding="utf-8")).items():
        assert describe_emoji(f"नहीं{emoji}ok") == f"नहीं {name} ok"


def test_clean_for_counting_removes_punctuation_and_emoji_but_keeps_vowel_signs():
    assert clean_for_counting("Fans...kollam😀 “നല്ല” $5", lemmatize=False) == "fans kollam നല്ല 5"


@pytest.mark.slow
def test_clean_for_counting_lemmatizes_english_words(real_data):
    require_wordnet(real_data)
    assert clean_for_counting("Movies, geese, padangal") == "movie goose padangal"
