import json

import numpy as np
import pytest

import offlang
from offlang.commands import main
from offlang.commands.explain import COLOURED_WEIGHT, _highlight_words
from offlang.explanation import MAX_WINDOW_CHARACTERS
from tests.saved_models import load_shared_model
from tests.support import create_toy_task, get_saved_model_path

MODEL_NAMES = ["ngram", "svm", "cnn-2d", "lstm-gru-attention", "bert", "bert-int8"]


@pytest.fixture(scope="module")
def model():
    return offlang.load(get_saved_model_path("ngram"))


def compute_mean_probability_drops(model, texts):
    """Return the mean drop in positive probability from removing the top-weighted word, and from a random word."""
    generator, drops = np.random.default_rng(0), []
    is_positive = np.isin(model.classes_, model.positive_)
    for text in texts:
        words = offlang.explain(model, text)["words"]
        removed_words = [max(words, key=lambda word: word["weight"]), words[generator.integers(len(words))]]
        occluded_texts = [text[: word["start"]] + text[word["end"] :] for word in removed_words]
        probabilities = model.predict_proba([text, *occluded_texts])
        drops.append(probabilities[0, is_positive].sum() - probabilities[1:, is_positive].sum(axis=1))
    return np.mean(drops, axis=0)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_explain_top_word_lowers_probability_more_than_random_word(name):
    model, texts = load_shared_model(get_saved_model_path(name)), create_toy_task(20, seed=2, classes=["rude"])[0]
    top_word_drop, random_word_drop = compute_mean_probability_drops(model, texts)
    assert top_word_drop > max(random_word_drop, 0)
    explanation = offlang.explain(model, texts[0])
    assert list(explanation["scores"].values()) == pytest.approx(model.predict_proba(texts[:1])[0], abs=1e-5)
    assert explanation["label"] == model.predict(texts[:1])[0]


@pytest.mark.parametrize(
    "words",
    [
        ["तू", "बेवकूफ़", "है"],
        ["അവന്\u200d", "മണ്ടൻ", "കെ\u0d3eള്ളാം"],
        ["👨\u200d👩\u200d👧", "idiot", "🇮🇳", "👍🏽", "1\ufe0f\u20e3"],
        ["don't", "f**k", "@user", "https://t.co/x", "笨", "蛋"],
    ],
)
def test_explain_offsets_span_whole_words_of_original_text(model, words):
    text = f"  {', '.join(words)} !"
    attributions = offlang.explain(model, text)["words"]
    assert attributions
    assert [text[word["start"] : word["end"]] for word in attributions] == [word["word"] for word in attributions]
    assert " ".join(word["word"] for word in attributions) in " ".join(words)
    assert [offlang.explain(model, word)["words"][0]["word"] for word in words] == words


def test_explain_limits_long_text_to_most_offensive_passage(model, monkeypatch):
    text = "the film was lovely " * 5000 + "this song was idiot and clown today"
    input_texts, predict_proba = [], model.estimator_.predict_proba

    def record_inputs(texts):
        input_texts.extend(texts)
        return predict_proba(texts)

    monkeypatch.setattr(model.estimator_, "predict_proba", record_inputs)
    explanation = offlang.explain(model, text)
    assert len(input_texts) < 200
    assert explanation["window"]["start"] >= len(text) - MAX_WINDOW_CHARACTERS
    assert max(explanation["words"], key=lambda word: word["weight"])["word"] in ("idiot", "clown")
    assert list(explanation["scores"].values()) == pytest.approx(model.predict_proba([text])[0], abs=1e-5)


def test_explain_uses_predicted_label_without_positive_labels():
    model = offlang.Model().fit(*create_toy_task(60))
    explanation = offlang.explain(model, "the lovely film")
    assert (explanation["explained"], max(explanation["words"], key=lambda word: word["weight"])["word"]) == (
        ["kind"],
        "lovely",
    )
    with pytest.raises(offlang.InputError, match="--positive"):
        offlang.explain(model, "word " * 2000)


def test_explain_command_prints_json_or_escaped_text(capsys):
    assert main(["explain", str(get_saved_model_path("ngram")), "", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["words"] == []
    assert main(["explain", str(get_saved_model_path("ngram")), "[red]idiot \x1b[2J"]) == 0
    assert "[red]idiot \\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize("text", ["the idiot clown idiot", "the idiot. this was very clown. we saw the film"])
def test_each_of_several_insults_gets_a_strong_weight(text):
    model = offlang.Model(positive="rude").fit(*create_toy_task(200))
    for word in offlang.explain(model, text)["words"]:
        assert (word["weight"] > COLOURED_WEIGHT) == (word["word"] in ("idiot", "clown"))


def test_terminal_colours_use_a_fixed_scale():
    def count_styled_words(*weights):
        words = [
            {"word": "a", "start": 2 * index, "end": 2 * index + 1, "weight": weight}
            for index, weight in enumerate(weights)
        ]
        return len(_highlight_words("a a", {"window": {"start": 0, "end": 3}, "words": words}).spans)

    assert (count_styled_words(0.3, -0.1), count_styled_words(9, 0.6)) == (0, 2)


def test_explain_handles_a_long_run_of_flags_or_marks(model):
    for text in ("🇮🇳" * 30_000, "a" + "\u0301" * 80_000):
        explanation = offlang.explain(model, f"{text} idiot")
        assert max(explanation["words"], key=lambda word: word["weight"])["word"] == "idiot"
