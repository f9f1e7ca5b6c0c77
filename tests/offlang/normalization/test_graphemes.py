import random

import regex

from offlang.normalization import split_graphemes


def test_split_graphemes_equals_regex_segmentation():
    generator = random.Random(0)
    for _ in range(1000):
        text = "".join(generator.choices("a \r\n🇮🇳🇺👨🏽की각\u0301\u200d\ufe0f", k=12))
        assert split_graphemes(text) == regex.findall(r"\X", text), ascii(text)
