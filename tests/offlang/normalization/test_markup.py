import pytest

import offlang
from offlang.normalization import normalize_comment
from tests.support import create_toy_task


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '<p><a href="https://example.com/@a" class="u-url mention">@<span>ann</span></a> hi &amp; bye</p>',
            "@ann hi & bye",
        ),
        ("stu<b></b>pid<br>two<br />three", "stupid\ntwo\nthree"),
        ('[quote="Bob K"]one[/quote][color=red]two[/color]', "one\ntwo"),
        ("&#105;di&#x6F;t", "idiot"),
        ("<b you idiot>hello</b>", "<b you idiot>hello"),
    ],
)
def test_markup_is_removed(text, expected):
    assert normalize_comment(text) == expected


@pytest.mark.parametrize("text", ["a <b and c> d", "I <3 you &amp; them", "the array[i] is [quote of the day]", "<s>"])
def test_plain_text_with_brackets_is_unchanged(text):
    assert normalize_comment(text) == text


def test_explain_attributes_nothing_to_tags():
    model = offlang.Model(positive="rude").fit(*create_toy_task(60))
    words = offlang.explain(model, '<p><span class="note">the idiot</span></p>')["words"]
    assert [word["word"] for word in words] == ["the", "idiot"]


def test_letters_on_separate_lines_are_joined_but_a_list_is_not():
    assert normalize_comment("i\nd\ni\no\nt") == "idiot"
    assert normalize_comment("a\nb\nc\nd") == "a\nb\nc\nd"
