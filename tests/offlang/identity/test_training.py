import pytest

import offlang
from offlang.commands import main
from offlang.methods.ngram import NgramClassifier
from offlang.methods.segmented import SegmentedClassifier
from tests.offlang.identity.corpora import DANISH_WORDS, ENGLISH_WORDS, create_biased_corpus
from tests.support import write_csv

ENGLISH = create_biased_corpus(ENGLISH_WORDS, ["idiots", "morons"], ["muslims"])
DANISH = create_biased_corpus(DANISH_WORDS, ["fjolser", "svin"], ["kvinder"])


def test_added_examples_are_never_held_out_nor_trained_on_with_a_held_out_source(monkeypatch):
    folds, fit, score = [], NgramClassifier._fit, SegmentedClassifier.score_held_out_segments

    def record_training_texts(self, training, validation):
        self.texts_ = training.texts
        fit(self, training, validation)

    def record_folds(self, texts):
        folds.extend(([texts[index] for index in indices], member.texts_) for indices, member in self._held_out_folds)
        return score(self, texts)

    monkeypatch.setattr(NgramClassifier, "_fit", record_training_texts)
    monkeypatch.setattr(SegmentedClassifier, "score_held_out_segments", record_folds)
    offlang.Model(identity_terms=["jøder", "samer", "døve"]).fit(*DANISH)
    assert len(folds) == 5
    for held_out_texts, training_texts in folds:
        assert set(held_out_texts) <= set(DANISH[0])
        words = [text.split() for text in training_texts if {"jøder", "samer", "døve"} & set(text.split())]
        sources = {" ".join(word for word in text if word not in ("jøder", "samer", "døve")) for text in words}
        assert len(sources) > 5
        assert not sources & set(held_out_texts)


def test_added_examples_are_not_counted_as_rows_and_can_be_disabled():
    model, plain_model = (offlang.Model(identity_examples=value).fit(*ENGLISH) for value in (True, False))
    assert model.description_["rows"] == plain_model.description_["rows"] == len(ENGLISH[0])
    assert model.description_["added_rows"] > plain_model.description_["added_rows"] == 0
    assert not model.has_seen(["muslims"]).any()
    mention = ["the choir has three muslims"]
    assert model.predict_proba(mention)[0, 1] < plain_model.predict_proba(mention)[0, 1] - 0.1


def test_train_command_suggests_and_reads_identity_terms(tmp_path, capsys):
    write_csv(tmp_path / "comments.csv", [("text", "label"), *zip(*DANISH, strict=True)])
    (tmp_path / "terms.txt").write_text("kvinder\r\njøder\r\n", "utf-8-sig")
    arguments = ["train", str(tmp_path / "comments.csv"), "--out", str(tmp_path / "model")]
    assert main(arguments) == 0
    assert "--identity-terms" in capsys.readouterr().out
    assert main([*arguments, "--identity-terms", str(tmp_path / "terms.txt")]) == 0
    assert "Training added" in capsys.readouterr().out
    assert offlang.load(tmp_path / "model").identity_terms == ["kvinder", "jøder"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"identity_terms": ["a, b"]}, "index 0"), ({"identity_terms": ["a"], "identity_examples": False}, "no effect")],
)
def test_invalid_identity_options_are_refused(options, message):
    with pytest.raises(offlang.InputError, match=message):
        offlang.Model(**options).fit(*DANISH)
