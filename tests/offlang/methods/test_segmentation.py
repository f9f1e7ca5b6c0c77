import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offlang.methods.segmentation import split_into_segments, split_into_sentences

LIMIT = 40


def compute_length_ratios(texts):
    return np.array([len(text.replace("@user", "")) / LIMIT for text in texts])


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Mr. Smith about the U.S. team.", '"Why?"', "he said...", "ok"],
        ["It costs 3.50 at shop.example.com/a?b today"],
        ["नमस्ते।", "आप कैसे हैं?", "ठीक"],
    ],
)
def test_split_into_sentences_keeps_abbreviations_numbers_and_urls(sentences):
    assert split_into_sentences(" ".join(sentences)) == sentences


def test_split_into_sentences_needs_no_space_in_chinese_and_splits_at_line_breaks():
    assert split_into_sentences("你好。谢谢\r\n\n no stop\u2028end ") == ["你好。", "谢谢", "no stop", "end"]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.lists(st.sampled_from(["a", "word ", " ", ". ", ", ", "\n", "கொ", "😀", "好、", "x" * 50]), max_size=60).map(
        "".join
    )
)
def test_segments_cover_the_text_in_order_within_the_limit(text):
    (segments,) = split_into_segments([text], compute_length_ratios)
    assert "".join("".join(segments).split()) == "".join(text.split())
    assert all(0 < len(segment) <= LIMIT for segment in segments)
    assert not any(unicodedata.category(segment[0]).startswith("M") for segment in segments)


def test_long_sentence_is_split_between_words():
    words = [f"word{number}" for number in range(100)]
    (segments,) = split_into_segments([" ".join(words)], compute_length_ratios)
    assert [word for segment in segments for word in segment.split()] == words


def test_only_a_long_sentence_is_split_into_clauses():
    clauses = ["the parcel arrived on Tuesday,", "you fool;", "it cost 1,200", "@anna @bob thanks"]
    assert split_into_segments([" ".join(clauses), "well, yes"], compute_length_ratios) == [clauses, ["well, yes"]]


def test_segments_that_the_classifier_does_not_read_are_omitted():
    assert split_into_segments(["@user\nhello", "@user", " "], compute_length_ratios) == [["hello"], [], []]
