import pytest

from brums.cleaning import tokenize
from common.data.datasets import load_dataset
from common.text import remove_handles_and_links


@pytest.mark.parametrize(
    ("text", "expected_tokens"),
    [
        ("@Anna_1: Grüße, Welt!! https://t.co/x", ["grüße", ",", "welt", "!", "!"]),
        (".@anna see HTTP://example.org/a?b=1 now", [".", "see", "now"]),
        ("me@example.org", ["me", "@", "example", ".", "org"]),
        ("Gru\u0308ße", ["grüße"]),
        ("यह फ़िल्म अच्छी है।", ["यह", "फ़िल्म", "अच्छी", "है", "।"]),
        ("क्\u200dष", ["क्\u200dष"]),
        ("❤\ufe0fgut😀😀 #Tag", ["❤", "gut", "😀", "😀", "#", "tag"]),
        ("@only https://example.org", []),
    ],
)
def test_tokenize_lowercases_and_splits_words_and_symbols(text, expected_tokens):
    assert tokenize(text) == expected_tokens


def test_remove_handles_and_links_preserves_case_and_punctuation():
    assert remove_handles_and_links("@anna Das ist's! https://t.co/x") == "Das ist's!"


def test_tokenize_returns_no_tokens_for_the_expected_count_of_german_texts(real_data):
    splits = load_dataset("hasoc2019-de", real_data).values()
    assert [sum(not tokenize(text) for text in split.texts) for split in splits] == [54, 40]
