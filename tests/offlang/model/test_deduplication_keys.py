"""The keys in these tests are the file format. A failure means that saved models no longer recognize their rows."""

import time
import unicodedata

import pytest

from offlang.model.deduplication_keys import KEY_FUNCTIONS, compute_key_v1, compute_key_v2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Hello,\nWORLD! https://t.co/x", "hello, world!"),
        ("'@anna,idiot RT", "rt"),
        ("cafe\u0301\u200b 👩\u200d💻 a@b.c", "café 👩\u200d💻 a@b.c"),
    ],
)
def test_key_v1_is_frozen(text, expected):
    assert compute_key_v1(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @a: RT @josé_2: Have a LOVELY weekend!!! 🎉 https://t.co/x", "have a lovely weekend"),
        ("'@bob Have a lovely weekend… #friday #fun! ❤️", "have a lovely weekend"),
        ("So #dumb", "so dumb"),
        ("What a #dumb thing to say", "what a dumb thing to say"),
        ("@anna,idiot", "idiot"),
        ("@小明你这个白痴", "小明你这个白痴"),
        ("Nice art @bob, write to a@b.c", "nice art write to a b c"),
        ("\uff28e\u200bllo cafe\u0301 \ud83d", "hello café"),
        ("கொட்டு!", "கொட்டு"),
        ("@bob 😀 🐷!", "😀🐷"),
        ("? !", "?!"),
        ("@bob", ""),
    ],
)
def test_key_v2_is_frozen(text, expected):
    assert compute_key_v2(text) == expected


def test_long_run_of_marks_has_standard_normalization():
    text = "a" + "\u0301\u0323\u0f73\u093e\u0344" * 20
    assert compute_key_v1(text) == unicodedata.normalize("NFC", text)
    assert compute_key_v2(text) == unicodedata.normalize("NFKC", text)


@pytest.mark.parametrize("version", KEY_FUNCTIONS)
@pytest.mark.parametrize(
    "text",
    ["a" + "\u0301" * 40_000 + "\u0323" * 40_000, "a" + "\u0301\uff9e" * 40_000, "🇮🇳" * 40_000, "rt @a #b " * 10_000],
    ids=["marks", "halfwidth marks", "flags", "markers"],
)
def test_key_takes_linear_time(version, text):
    start_time = time.process_time()
    KEY_FUNCTIONS[version](text)
    assert time.process_time() - start_time < 0.5
