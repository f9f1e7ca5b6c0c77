import base64
import html
import re
from dataclasses import replace

import pytest
from sklearn.metrics import precision_recall_fscore_support

from common.errors import InputError
from common.metrics import score_predictions
from experiments.reporting import documents, tables
from experiments.reporting.curves import collect_learning_curves
from experiments.reporting.published import PublishedScores
from offlang.report.report_table import ReportTable

TRUE_LABELS, PREDICTIONS = list("NNNNNNHHHH"), list("NNNNNHHHNN")
PUBLISHED = PublishedScores("macro_f1", {("toy", "bert", "dev"): {"macro_f1": "0.70"}})


def create_training_summary(*loss, **history):
    return {"best_epoch": 1, "history": {"loss": list(loss), "val_macro_f1": [0.5] * len(loss), **history}}


def create_record(model="bert", **overrides):
    return {
        **{"dataset": "toy", "task": "a", "model": model, "split": "dev", "seed": 0, "setup": {"checkpoint": "tiny"}},
        **score_predictions(TRUE_LABELS, PREDICTIONS, ["N", "H"]),
        **{
            "departures": [],
            "demo": False,
            "empty_texts": 0,
            "wall_seconds": 3,
            "training": create_training_summary(0.9, 0.5),
        },
        **{"command": "run", "commit": None, "versions": {"offlang": "0.2.0"}, "finished": "2027-01-02T00:00:00"},
        "hardware": {"processor": "any", "cores": 2},
        **overrides,
    }


def test_per_class_table_matches_scikit_learn_and_appends_the_published_row():
    published_values = [f"0.{digit}0" for digit in range(10)]
    measured_row, published_row = tables.build_per_class_table(
        [create_record()], replace(PUBLISHED, per_class_scores={("toy", "bert", "dev"): published_values})
    ).rows
    expected = [
        value
        for labels in (["N"], ["H"], ["N", "H"])
        for value in precision_recall_fscore_support(TRUE_LABELS, PREDICTIONS, labels=labels, average="weighted")[:3]
    ]
    assert measured_row[1:-1] == [f"{value:.2f}" for value in expected]
    assert published_row[1:] == published_values


def test_result_tables_show_no_score_for_a_collapsed_record():
    for table in documents.build_result_tables([create_record(collapsed=True)], PUBLISHED):
        assert not re.search(r"\d\.\d", " ".join(table.rows[0]))


def test_format_record_names_disambiguates_records_of_one_model():
    records = [
        create_record(departures=["small"]),
        create_record(setup={"checkpoint": "maker/large"}, training={"seeds": [1, 2]}),
        create_record("svm"),
    ]
    assert tables.format_record_names(records) == ["bert* (tiny)", "bert (large)", "svm"]
    notes = tables.build_notes(records, PUBLISHED)
    assert notes[2:4] == ["bert*: checkpoint tiny (* small).", "bert: checkpoint maker/large."]
    assert notes[6].endswith("collapsed or diverged: bert (large).")
    names = tables.format_record_names(
        [create_record(setup={"vectors": "corpus"}), create_record(setup={"vectors": "wiki"})]
    )
    assert names == ["bert (vectors corpus)", "bert (vectors wiki)"]


def test_collect_learning_curves_deduplicates_curves_and_finds_lr_reductions():
    english = create_training_summary(2.0)
    first_member = {**create_training_summary(3, 2, 1, 0.5, learning_rate=[1, 1, 0.6, 0.6]), "english": english}
    members = {"members": [first_member, {**create_training_summary(4.0), "english": english}]}
    records = [
        create_record("one", training=first_member),
        create_record("mse", training=members),
        create_record("ase", training=members),
    ]
    curves = collect_learning_curves([*records, create_record("svm", training={})])
    assert list(curves) == ["English fine-tuning of one", "one, mse, ase"]
    assert [curve.lr_reduction_epochs for curve in curves["one, mse, ase"]] == [(2,), ()]


def test_report_table_escapes_markdown_and_latex():
    table = ReportTable("50% of a_b", ["model", "F1"], [["a|b*\n<i>", "0.5"], [r"$x\y$ & #~", "0.6"]])
    assert table.render_markdown().splitlines()[2:5] == ["| model | F1 |", "| --- | --: |", r"| a\|b\* \<i\> | 0.5 |"]
    assert r"\caption{50\% of a\_b.}" in table.render_latex()
    assert r"\$x\textbackslash{}y\$ \& \#\textasciitilde{} & 0.6 \\" in table.render_latex()


def test_render_latex_limits_the_table_to_the_line_width():
    latex = ReportTable("title", ["model", "F1"], [["svm", "0.5"]]).render_latex()
    assert "\\else\\width\\fi}{!}{%\n\\begin{tabular}" in latex
    assert "\\end{tabular}}\n" in latex


def test_html_report_is_self_contained_and_escapes_names(tmp_path):
    name = r"<script>$\oops$"
    documents.write_report(
        tmp_path, [create_record(), create_record(setup={"checkpoint": name}, command=name)], PUBLISHED, name
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert html.escape(name) in page
    scores_url, curves_url = re.findall(r'(?:src|href)="(.*?)"', page)
    assert curves_url.startswith("data:image/svg+xml;base64,")
    plot = base64.b64decode(scores_url.removeprefix("data:image/svg+xml;base64,")).decode()
    assert html.escape(name) in plot
    assert ">published<" in plot


@pytest.mark.parametrize("name", ["report.html", "report.md", "report.tex"])
def test_check_report_directory_rejects_files_without_the_signature(tmp_path, name):
    documents.write_report(tmp_path, [create_record()], PUBLISHED, "Title")
    documents.check_report_directory(tmp_path)
    (tmp_path / name).write_text("My notes")
    with pytest.raises(InputError, match=name):
        documents.check_report_directory(tmp_path)
