import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brums.cleaning import tokenize
from common.text import get_deduplication_key, normalize_text
from offlang.methods.hashed_baselines import WholeWordBaseline
from offlang.methods.ngram import NgramClassifier
from offlang.normalization import normalize_comment
from wlvrit.cleaning import describe_emoji

CLEANERS = [get_deduplication_key, tokenize, describe_emoji, NgramClassifier().clean, WholeWordBaseline("svm").clean]
TEXTS = st.text(st.sampled_from([*"aÜß @:/.\n\tகொோ்ि़क😀👍🏽❤\ufe0f\u0308"]) | st.characters(exclude_categories=["C"]))


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(TEXTS, st.sampled_from("\u200b\u200c\xad\ufeff"))
def test_cleaners_are_invariant_to_decomposition_and_invisible_characters(text, invisible_character):
    variant = invisible_character.join(unicodedata.normalize("NFD", text))
    assert normalize_text(variant) == normalize_text(text) == normalize_text(normalize_text(text))
    assert get_deduplication_key(variant) == get_deduplication_key(text)
    assert [clean(normalize_text(variant)) for clean in CLEANERS] == [clean(normalize_text(text)) for clean in CLEANERS]


# Random marks are not covered: among stacked marks, `normalize_comment` keeps only a precomposed accent.
@pytest.mark.parametrize(
    "text", ["Ở đây người ta nói thế", "Übermäßig schön", "கொள்ளாத படம்", "बेवकूफ़ लड़का", "한국어 문장", "ΐ άλφα"]
)
@pytest.mark.parametrize("invisible_character", ["", "\u200b", "\u200c", "\xad", "\ufeff"])
def test_normalize_comment_is_invariant_to_decomposition_and_invisible_characters(text, invisible_character):
    assert normalize_comment(invisible_character.join(unicodedata.normalize("NFD", text))) == normalize_comment(text)


@pytest.mark.parametrize("clean", CLEANERS)
@pytest.mark.parametrize("word", ["முட்டாள்", "बेवकूफ़", "മണ്ടൻ"])
def test_cleaner_does_not_split_an_indic_word(clean, word):
    assert clean(normalize_text(word)) in (normalize_text(word), [normalize_text(word)])


def test_normalize_text_preserves_emoji_zwj_sequences():
    assert normalize_text("👨\u200d👩\u200d👧") == "👨\u200d👩\u200d👧"
