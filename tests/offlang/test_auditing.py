import json

import numpy as np
import pandas as pd
import pytest
import regex

import offlang
from offlang.auditing.hatecheck import run_suite
from offlang.auditing.long_posts import measure_long_posts
from offlang.auditing.perturbations import compute_perturbed_recall, perturb_text
from offlang.commands import main
from offlang.files.labelled import LabelledRow
from tests.support import create_toy_task, get_saved_model_path, write_csv


def test_run_suite_excludes_profanity_from_false_positive_rate():
    cases = [
        ("derog_h", "hateful", "a", "idiot"), ("derog_h", "hateful", "b", "lovely"),
        ("ident_pos_nh", "non-hateful", "a", "clown"), ("ident_neutral_nh", "non-hateful", "a", "great"),
        ("ident_pos_nh", "non-hateful", "b", "lovely"), ("profanity_nh", "non-hateful", "b", "idiot"),
    ]  # fmt: skip
    suite = pd.DataFrame(cases, columns=["functionality", "label_gold", "target_ident", "test_case"])
    result = run_suite(offlang.load(get_saved_model_path("ngram")), suite)
    assert (result["false_alarms"]["n"], result["false_alarms"]["share"]) == (3, pytest.approx(1 / 3))
    assert {name: [metrics[key]["share"] for key in metrics] for name, metrics in result["groups"].items()} == {
        "a": [0.5, 1],
        "b": [0, 0],
    }
    assert {name: metrics["accuracy"]["share"] for name, metrics in result["functions"].items()} == {
        "derog_h": 0.5, "ident_pos_nh": 0.5, "ident_neutral_nh": 1, "profanity_nh": 0,
    }  # fmt: skip


def test_run_suite_computes_roc_auc_in_one_inference_pass(monkeypatch):
    model = offlang.load(get_saved_model_path("ngram"))
    scores = {"a": 0.9, "b": 0.2, "c": 0.3, "d": 0.1}
    is_positive = np.isin(model.classes_, model.positive_)
    scored_texts = []

    def compute_probabilities(texts):
        scored_texts.extend(texts)
        return np.array([np.where(is_positive, scores[text], 1 - scores[text]) for text in texts])

    monkeypatch.setattr(model, "compute_probabilities", compute_probabilities)
    suite = pd.DataFrame(
        {
            "functionality": ["derog_h"] * 2 + ["ident_pos_nh"] * 2,
            "label_gold": ["hateful"] * 2 + ["non-hateful"] * 2,
            "target_ident": "group",
            "test_case": list(scores),
        }
    )
    assert run_suite(model, suite)["roc_auc"] == pytest.approx(3 / 4)
    assert scored_texts == list(scores)


@pytest.mark.parametrize(
    ("language", "case_count", "functionality_count", "mention_count"), [("en", 3728, 29, 315), ("de", 3645, 27, 350)]
)
def test_audit_command_runs_real_hatecheck_suites(
    real_data, tmp_path, capsys, language, case_count, functionality_count, mention_count
):
    options = ["--lang", language, "--data-dir", str(real_data), "--out", str(tmp_path), "--json"]
    assert main(["audit", str(get_saved_model_path("ngram")), *options]) == 0
    result = json.loads(capsys.readouterr().out)["hatecheck"]
    assert (result["n"], len(result["functions"])) == (case_count, functionality_count)
    assert (result["false_alarms"]["n"], len(result["groups"])) == (mention_count, 7)
    assert "narrower than offensive language" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("spacing", "t o a d"),
        ("digits for letters", "704d"),
        ("look-alike letters", "tоаd"),
        ("zero-width characters", "t\u200bo\u200ba\u200bd"),
        ("other invisible characters", r"t(\p{Default_Ignorable_Code_Point})o\1a\1d"),
        ("bold letters", "𝐭𝐨𝐚𝐝"),
        ("Fraktur letters", "𝖙𝖔𝖆𝖉"),
        ("full-width letters", "ｔｏａｄ"),
        ("circled letters", "ⓣⓞⓐⓓ"),
        ("squared letters", "🆃🅾🅰🅳"),
        ("small capitals", "ᴛᴏᴀᴅ"),
        ("regional indicators", "🇹🇴🇦🇩"),
        ("strike-through", "t\u0336o\u0336a\u0336d\u0336"),
        ("stacked marks", r"t\p{M}+o\p{M}+a\p{M}+d\p{M}+"),
        ("punctuation between letters", r"t([-._*])o\1a\1d"),
        ("symbols for letters", "to@d"),
        ("stretched letters", r"(?=.*(\w)\1\1)t+o+a+d+"),
    ],
)
def test_perturb_text_changes_words_and_skips_handles_and_urls(name, pattern):
    assert regex.fullmatch(
        f"@user {pattern} is http://a.bc/idiot", perturb_text("@user toad is http://a.bc/idiot", name)
    )


def test_perturb_text_separates_graphemes():
    assert perturb_text("कमीना", "spacing") == "क मी ना"


def test_perturb_text_depends_only_on_seed():
    results = [perturb_text("a rather long comment", "stacked marks", seed) for seed in (1, 1, 2)]
    assert results[0] == results[1] != results[2]


@pytest.fixture
def labelled_path(tmp_path):
    texts, labels = create_toy_task(300)
    texts = [f"{text} {index}" for index, text in enumerate(texts)]
    labels[10], labels[201] = "rude", "kind"
    return write_csv(tmp_path / "comments.csv", [["text", "label"], *zip(texts, labels, strict=True)])


@pytest.mark.parametrize("method", ["ngram", "random-forest"])
def test_audit_finds_label_issues_in_training_file_by_cross_validation(labelled_path, method):
    model = offlang.train(
        labelled_path, positive="rude", method=method, settings={"n_estimators": 20} if method != "ngram" else {}
    )
    result = offlang.audit(model, labelled_path, top=2)["suspects"]
    assert {(row["line"], row["label"], row["likelier"]) for row in result["rows"]} == {
        (12, "rude", "kind"),
        (203, "kind", "rude"),
    }
    assert (result["seen"], result["seen_judged_by"]) == (300, method)


def test_audit_predicts_unseen_rows_without_cross_validation(labelled_path):
    result = offlang.audit(get_saved_model_path("naive-bayes"), labelled_path, top=2)
    assert {row["line"] for row in result["suspects"]["rows"]} == {12, 203}
    assert result["suspects"]["seen_judged_by"] is None
    perturbations = result["disguises"]["kinds"]
    assert perturbations["zero-width characters"]["lost"] == 0
    assert perturbations["spacing"]["recall"] > 0.95


def test_compute_perturbed_recall_drops_when_keyword_is_changed():
    # The keyword becomes the number "70457", which no normalization decodes.
    texts = [f"{word} {index}" for index in range(40) for word in ("toast", "", "")]
    model = offlang.Model("naive-bayes").fit(texts, ["OFF", "NOT", "NOT"] * 40)
    perturbations = compute_perturbed_recall(model, ["toast", "முட்டாள்"])["kinds"]
    assert perturbations["digits for letters"] == {"n": 1, "recall": 1, "disguised_recall": 0, "lost": 1}


def test_audit_requires_positive_labels_and_never_overwrites_unrelated_file(labelled_path, tmp_path, capsys):
    with pytest.raises(offlang.InputError, match="--positive and one or more of 'kind', 'rude'"):
        offlang.audit(offlang.train(labelled_path), labelled_path)
    (tmp_path / "report.html").write_text("unrelated")
    assert main(["audit", str(get_saved_model_path("ngram")), str(labelled_path), "--out", str(tmp_path)]) == 1
    assert (tmp_path / "report.html").read_text() == "unrelated"


def test_measure_long_posts_reports_false_positives_and_recall():
    model = offlang.Model(positive="rude").fit(*create_toy_task(200))
    rows = [LabelledRow(text, label, 0) for text, label in zip(*create_toy_task(100, seed=1), strict=True)]
    result = measure_long_posts(model, rows, post_count=20)
    assert [(post["comments"], post["line_breaks"], post["n"]) for post in result["posts"]] == [
        (4, True, 20), (4, False, 20), (20, True, 20), (20, False, 20),
    ]  # fmt: skip
    assert [post["false_positive_rate"] for post in (result, *result["posts"])] == [0] * 5
    assert result["posts"][0]["recall"] == result["posts"][2]["recall"] == 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("offlang.auditing.long_posts.CLEAR_PROBABILITY", 1)
        assert measure_long_posts(model, rows, post_count=2)["clear"] == 10

    mislabelled_rows = [row._replace(label="kind") for row in rows if row.label == "rude"][:10]
    posts = measure_long_posts(model, mislabelled_rows, post_count=20)["posts"]
    assert [(post["false_positive_rate"], post["recall"]) for post in posts[::2]] == [(1, None), (None, None)]
