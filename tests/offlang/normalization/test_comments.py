import random
import unicodedata

import pytest

from common.text import normalize_text, remove_handles_and_links
from offlang.auditing.perturbations import PERTURBATIONS, perturb_text
from offlang.normalization import limit_combining_marks, normalize_comment

PLAIN_TEXTS = [
    "",
    "Well… she said “no” – didn’t she?! (Twice.)",
    "mp3 B2B COVID19 1st 3rd 4chan 10am H1N1 H2O AR15 i18n k8s w3c 4x4 1080p 7h15 1h30m S01E05 80er Win10Pro",
    "$100 US$5 3.14 1,000 1 2 3 1-2-3 455 x² 10⁻³ ½ 1ª nº № 5℃ Ⅳ ① ™ 5μm",
    "U.S.A. U.S.S.R. N.A.S.A., a.k.a. e.g. J. R. R. Tolkien",
    "a b c d, x * y * z, u r a star, o q é",
    "Schifffahrt copiii www IEEE XXXIV zzz bookkeeper",
    "It was fun!Loved it, stop!it",
    "@anna, hi @b0b_l33t: @anna's #yesss #w1nner me@example.com @a@example.social @小明 你好",
    "https://example.com/a1b/wooow?x=1,2&y=a,bcd (https://example.com/c). pic.example.com/a1b3c",
    "https://example.org/wiki/北京 https://例子.com/x",
    "Καλημέρα ΚΑΙ привет сор ѕех и я в доме за́мок",
    "Tiếng Việt rất đẹp, İstanbul ılık, ọ̀rọ̀, crème brûlée",
    unicodedata.normalize("NFD", "Tiếng Việt rất đẹp"),
    "बात यह है कि वो भी तो ज़ोंबी है। മലയാളം അവന്\u200d",
    "بِسْمِ اللَّهِ ههههه שָׁלוֹם",
    "ทำน้ำแบบบ้าน 你好，世界！１２３ 哈哈哈 ㅋㅋㅋ 나 좀 봐 ｶﾀｶﾅ USB端口",
    "❤️ ❤️\u200d🔥 👨\u200d👩\u200d👧 👍🏽 1️⃣ ℹ️ 🆗 🇮🇳🇬🇧 🇺🇸🇺🇸🇺",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "( ͡° ͜ʖ ͡°) a ≠ b",
    "'=SUM(A1)",
    "uuttaa aabbcc DDMMYY yymmddhhmmss AAGGssdd aa, 4 x 4 x 4, 1 v 1 v 1",
]


@pytest.mark.parametrize("text", PLAIN_TEXTS)
def test_plain_text_equals_normalize_text(text):
    assert normalize_comment(text) == normalize_text(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Styled letters.
        ("𝐒𝐢𝐥𝐥𝐲 𝔠𝔩𝔬𝔴𝔫", "Silly clown"),
        ("ｓｉｌｌｙ\u3000ｃｌｏｗｎ！", "silly clown!"),
        ("你是ｃｌｏｗｎ！", "你是clown！"),
        ("ⓕⓞⓞⓛ 🄵🄾🄾🄻 🅵🅾🅾🅻 ⒡⒪⒪⒧ ᶠᵒᵒˡ", "fool fool fool fool fool"),
        ("ꜱɪʟʟʏ ғᴏᴏʟ", "silly fool"),
        ("🅱️ully", "bully"),
        ("ﻛﻠﺐ", "كلب"),
        ("🇨🇱🇴🇼🇳 🇮🇳", "clown 🇮🇳"),
        ("🇫\u200b🇴\u200b🇴\u200b🇱", "fool"),
        ("🇫 🇴 🇴 🇱", "fool"),
        # Invisible characters.
        ("c\u2063l\u034fo\ufe0fw\U000e0041n\u2069\x01s", "clowns"),
        ("you\u3164silly\u3164clown", "you silly clown"),
        ("a clo\u3164wn", "a clown"),
        ("a \u202enwolc\u202c here", "a clown here"),
        # Look-alike letters.
        ("сlоwn", "clown"),
        ("ΙDΙΟΤ", "IDIOT"),
        ("ѕillу сор", "silly cop"),
        ("дypaк", "дурак"),
        ("βλάκaς", "βλάκας"),
        ("ты сор, clоwn", "ты сор, clown"),
        # Marks.
        ("ü\u0336b\u0336e\u0336l\u0336 f\u0332o\u0332o\u0332l\u0332", "übel fool"),
        ("f\u0316\u0301o\u0301\u0317o\u0352l\u0319 übel", "fool übel"),
        (unicodedata.normalize("NFC", "f\u0316\u0301o\u0301\u0317o\u0352l\u0319"), "fool"),
        ("ก" + "\u0e47" * 9, "ก\u0e47"),
        ("क\u0336मी\u0336ना\u0336", "कमीना"),
        # Spaced letters.
        ("what a C L O W N.", "what a CLOWN."),
        ("y o u s i l l y c l o w n", "you silly clown"),
        ("h e  i s  a  c l o w n", "he  is  a  clown"),
        ("c.l.o.w.n f-o-o-l t_w_i_t d*o*l*t", "clown fool twit dolt"),
        ("c. l. o. w. n", "clown"),
        ("T.W.I.T. from the U.S.A.", "TWIT. from the U.S.A."),
        ("E I L M E L D U N G", "EILMELDUNG"),
        ("д у р а к", "дурак"),
        ("क मी ना", "कमीना"),
        ("क म ी न ा", "कमीना"),
        ("바.보.야", "바보야"),
        ("you are a m o r o n", "you are a moron"),
        ("A N I D I O T", "AN IDIOT"),
        ("I h a t e it", "I hate it"),
        ("a m a t e u r, a r s c h", "amateur, arsch"),
        # Digits and symbols.
        ("cl0wn", "clown"),
        ("57up1d 1d107", "stupid idiot"),
        ("1diot", "idiot"),
        ("STUP1D", "STUPID"),
        ("ki11", "kill"),
        ("tw!t b@stard dumba$$", "twit bastard dumbass"),
        ("cl0wn mp3 B2B COVID19 1st 4chan 10am 100", "clown mp3 B2B COVID19 1st 4chan 10am 100"),
        # Stretched letters.
        ("stuuupid CLOWNNNN", "stupid CLOWN"),
        ("foooool killlll", "fool kill"),
        ("sssiiillllllyyy", "silly"),
        ("дууурак كـــلب", "дурак كلب"),
        ("you iiddiioott", "you idiot"),
        ("Yyoouu aarree aa FFOOOOLL", "You are a FOOL"),
        ("ддуурраакк", "дурак"),
        *(("an " + space.join("idiot"), "an idiot") for space in "\u2002\u2009\u200a\u202f\u3000"),
        ("an ｉ\u3000ｄ\u3000ｉ\u3000ｏ\u3000ｔ", "an idiot"),
        # Dotless i.
        ("you ıdıot", "you idiot"),
        ("Stupıd pıg @kıll", "Stupid pig @kıll"),
        ("thıs ıs sılly, Yıldız", "this is silly, Yıldız"),
        # Combinations, and line breaks.
        ("you 1 d 1 0 t", "you idiot"),
        ("1.d.1.0.t", "idiot"),
        ("a 5 7 u p 1 d joke by a l 0 s 3 r", "a stupid joke by a loser"),
        ("𝐜 𝐥 𝟎 𝐰 𝐧", "clown"),
        ("Hi.\nc l o w n\r\nf o o l!", "Hi.\nclown\r\nfool!"),
    ],
)
def test_obfuscation_is_reversed(text, expected):
    assert normalize_comment(text) == expected
    assert normalize_comment(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "sık",
        "satın al",
        "not alın",
        "her yıl basın",
        "Batı Yiddish",
        "show çok sıkıcı",
        "bu adam ıdıot",
        "qız yaxşıdır",
    ],
)
def test_turkish_and_azerbaijani_keep_dotless_i(text):
    assert normalize_comment(text) == text


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_audit_perturbation_is_reversed(name):
    text = "stupid, rude idiot"
    perturbed_text = perturb_text(text, name)
    assert perturbed_text != text
    assert normalize_comment(perturbed_text).lower() == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@anna,clown", "clown"),
        ("@anna...clown", "clown"),
        ("@anna,@bob/clown", "clown"),
        ("@anna🤡clown", "🤡clown"),
        ("@anna你是小丑", "你是小丑"),
        ("@小红你是个小丑", "你是个小丑"),
        ("@राम,कमीना", "कमीना"),
        ("@" + "silly_" * 6, "@ " + "silly_" * 6),
        ("@anna" * 20 + ",clown", "clown"),
        ("@anna.b-c hi", "hi"),
        ("https://example.com,clown", "clown"),
        ("https://example.com/abc...clown", "clown"),
        ("https://example.com/abc你是小丑", "你是小丑"),
    ],
)
def test_words_after_handle_or_url_are_not_removed(text, expected):
    assert remove_handles_and_links(normalize_comment(text)) == expected


def test_random_text_is_idempotent_and_keeps_line_breaks():
    fragments = [
        *"aiostlkAIS .-_*,!@#$'015|\n/:сорΑकमी्你나ـل𝐚ｉ！²ᵗ🅰ᴛ🇮🇩😀",
        *"\u200b\u200d\ufe0f\u0301\u0336\u0316\u3164\u202e\x01\ud800",
        *("http://a.bc/d", "@anna", "clown", " a ", " s ", "ooo", "ı", "you", "ppiigg", "tt", "1 d "),
    ]
    generator = random.Random(0)
    for _ in range(3000):
        alphabet = [" ", *generator.sample(fragments, generator.randint(3, 12))]
        text = "".join(generator.choices(alphabet, k=generator.randint(1, 20))) * generator.choice([1, 1, 12])
        normalized = normalize_comment(text)
        assert normalize_comment(normalized) == normalized, ascii(text)
        assert normalized.count("\n") == text.count("\n"), ascii(text)


def test_random_sequence_of_plain_texts_equals_normalize_text():
    generator = random.Random(0)
    for _ in range(200):
        text = generator.choice([" and ", "\n"]).join(generator.sample(PLAIN_TEXTS, 3))
        assert normalize_comment(text) == normalize_text(text)


def test_limit_combining_marks_counts_across_invisible_characters():
    assert limit_combining_marks("a" + "\u0301\u200b\u0316" * 1000 + "b") == "a" + "\u0301\u200b\u0316" * 10 + "b"
    assert [limit_combining_marks(text) for text in PLAIN_TEXTS] == PLAIN_TEXTS
