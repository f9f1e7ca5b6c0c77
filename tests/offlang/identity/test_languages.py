import pytest

from offlang.identity import LANGUAGES, detect_languages
from tests.offlang.identity.corpora import DANISH_SENTENCE, SENTENCES


@pytest.mark.parametrize("language", LANGUAGES)
def test_detects_each_built_in_language(language):
    assert detect_languages([SENTENCES[language]] * 3) == {language: 1}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(DANISH_SENTENCE, id="Danish"),
        pytest.param("mujhe lagta hai ki aaj subah gaadi phir se der se aayi thi", id="romanized Hindi"),
        pytest.param("मला वाटते की आज सकाळी गाडी पुन्हा उशिरा आली होती", id="Marathi"),
        pytest.param("فکر می‌کنم قطار امروز صبح دوباره دیر رسید", id="Persian"),
        pytest.param("مجھے لگتا ہے کہ آج صبح ٹرین پھر دیر سے آئی تھی", id="Urdu"),
        pytest.param("今朝も電車が遅れたと思います", id="Japanese"),
        pytest.param("我覺得今天早上的火車又誤點了，我們都沒有收到通知", id="traditional Chinese"),
        pytest.param("Cred că trenul a întârziat din nou în această dimineață", id="Romanian"),
        pytest.param("Crec que el tren ha tornat a arribar tard aquest matí", id="Catalan"),
        pytest.param("@someone https://example.com/the/weather/today 123", id="no words"),
        pytest.param("", id="empty"),
    ],
)
def test_detects_no_other_language_or_script(text):
    assert detect_languages([text] * 3) == {}


def test_detects_only_substantial_languages_of_mixed_texts():
    texts = [SENTENCES["de"]] * 30 + [SENTENCES["en"]] * 50 + [SENTENCES["fr"]] * 5 + [DANISH_SENTENCE] * 15
    assert list(detect_languages(texts).items()) == [("en", 0.5), ("de", 0.3)]


def test_samples_the_whole_of_a_sorted_file():
    assert set(detect_languages([SENTENCES["de"]] * 3000 + [SENTENCES["en"]] * 3000)) == {"de", "en"}
