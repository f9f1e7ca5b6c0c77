"""The recorded runs: complete, consistent with the data, and up to date in the docs."""

import csv
from itertools import product

import pytest
from rich.console import Console
from sklearn.metrics import f1_score

from common.data.datasets import load_dataset
from experiments import brums_2019, wlvrit_2020, write_results
from experiments.pipeline.command import RECORDED_DIRECTORY
from experiments.plans import brums
from experiments.plans.leaderboard.rows import DATASET_TASKS, TEST_SET_MODELS
from experiments.plans.wlvrit_rows import TABLES
from experiments.reporting import claims, published_scores
from experiments.reporting.console import render_comparison
from experiments.reporting.results import read_rows
from tests.support import ROOT

RECORDS = [(directory, record) for directory in sorted(RECORDED_DIRECTORY.iterdir()) for record in read_rows(directory)]


def test_recorded_runs_are_complete_and_neither_demo_nor_collapsed():
    large_records = [
        record for _, record in RECORDS if record["setup"].get("checkpoint") == "FacebookAI/xlm-roberta-large"
    ]
    assert [(record["model"], record["split"]) for record in large_records] == [("xlmr", "dev"), ("xlmr", "dev-unseen")]
    recorded_keys = {
        (record["dataset"], record["model"], record["split"]) for _, record in RECORDS if record not in large_records
    }
    assert recorded_keys >= set(
        product((f"hasoc2019-{language}" for language in brums_2019.LANGUAGES), brums_2019.MODELS, brums.SPLITS)
    )
    models = {name for table in TABLES.values() for name in table}
    assert recorded_keys >= set(product(["dravidian2020-ml"], models, ["dev", "dev-unseen"]))
    assert not any(record["demo"] or record.get("collapsed") for _, record in RECORDS)


def test_recorded_leaderboard_is_complete_and_scores_only_two_models_on_test():
    records = read_rows(RECORDED_DIRECTORY / "leaderboard")
    recorded_keys = {(record["dataset"], record["task"], record["split"], record["model"]) for record in records}
    expected_test_keys = {
        (dataset, *rest)
        for dataset, (tasks, tests) in DATASET_TASKS.items()
        for rest in product(tasks, tests, TEST_SET_MODELS)
    }
    assert len(expected_test_keys) == 20
    assert {key for key in recorded_keys if "validation" not in key} == expected_test_keys
    assert {(dataset, task, "validation", model) for dataset, task, _, model in expected_test_keys} <= recorded_keys


def test_recorded_models_predict_several_classes():
    one_class_records = [record for _, record in RECORDS if sum(map(any, zip(*record["confusion"], strict=True))) < 2]
    assert [(record["dataset"], record["model"]) for record in one_class_records] == []


def test_recorded_scores_match_the_recorded_predictions(real_data):
    dataset_tasks = {(record["dataset"], record["task"]) for _, record in RECORDS}
    datasets = {(name, task): load_dataset(name, real_data, task=task) for name, task in dataset_tasks}
    source_splits = {"holdout": "train", "validation": "train", "dev-unseen": "dev"}
    for directory, record in RECORDS:
        examples = datasets[record["dataset"], record["task"]][source_splits.get(record["split"], record["split"])]
        labels = dict(zip(examples.ids, examples.labels, strict=True))
        with (directory / record["predictions"]).open(encoding="utf-8") as file:
            pairs = [(labels[csv_row["id"]], csv_row["prediction"]) for csv_row in csv.DictReader(file)]
        assert len(pairs) == record["n"]
        for average in ("macro", "weighted"):
            assert record[f"{average}_f1"] == pytest.approx(f1_score(*zip(*pairs, strict=True), average=average))


OUTDATED_HINT = "run: python -m experiments.write_results"


def test_readme_and_results_page_match_the_recorded_scores():
    for table in (write_results.render_headline_table(), write_results.render_leaderboard_table()):
        assert f"\n\n{table}\n\n" in (ROOT / "README.md").read_text("utf-8"), OUTDATED_HINT
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    assert page.startswith(f"{write_results.render_score_sections()}\n\n## Significance tests\n"), OUTDATED_HINT
    assert {"## ROC AUC", "## Ablation"} <= set(page.splitlines())


def test_results_page_matches_the_recorded_hindi_predictions(real_data):
    directory = RECORDED_DIRECTORY / brums_2019.EXPERIMENT.name
    records = write_results._read_comparable_records(brums_2019.EXPERIMENT)
    records = [record for record in records if record["dataset"] == "hasoc2019-hi"]
    brums_claims = list(claims.iter_brums_claims({record["model"]: record for record in records}))
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    for table in (
        claims.build_claims_table(brums_claims, records, "macro_f1", directory, real_data),
        claims.build_roc_auc_table(records, directory, real_data),
    ):
        assert table.render_markdown() in page, OUTDATED_HINT


@pytest.mark.slow
def test_results_page_matches_the_recorded_predictions(real_data):
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    assert page == write_results.render_results_page(real_data), OUTDATED_HINT


def test_iter_wlvrit_claims_pairs_models_that_differ_in_one_factor():
    records = {name: {"weighted_f1": len(name)} for table in TABLES.values() for name in table}
    pairs = [
        [pair for pair in claim.pairs if set(pair) <= set(records)] for claim in claims.iter_wlvrit_claims(records)
    ]
    assert [len(claim_pairs) for claim_pairs in pairs] == [8, 8, 4, 4, 8, 1]
    assert [claim_pairs[-1] for claim_pairs in pairs] == [
        ("xlmr+tl+ase+lm", "xlmr+ase+lm"),
        ("xlmr+tl+ase", "xlmr+tl"),
        ("xlmr+tl+ase+lm", "xlmr+tl+ase"),
        ("xlmr+tl+ase", "xlmr+tl+mse"),
        ("xlmr+tl+ase+lm", "mbert+tl+ase+lm"),
        ("mbert+tl+ase+lm", "random-forest"),
    ]


@pytest.mark.slow
def test_recorded_option_does_not_overwrite_the_report_of_a_user_run(run, tmp_path):
    assert run(wlvrit_2020, "--demo", "--models", "svm", "--no-lemmatise", "--out", "user-run")[0] == 0
    assert run(wlvrit_2020, "--demo", "--models", "naive-bayes", "--no-lemmatise", "--out", "user-run")[0] == 0
    assert run(wlvrit_2020, "--recorded")[0] == 0
    assert "random-forest" in (tmp_path / "runs" / "wlvrit-2020-recorded" / "report.html").read_text("utf-8")
    status, output = run(wlvrit_2020, "--recorded", "--out", "user-run")
    assert (status, "already contains results" in output) == (1, True)
    user_report = (tmp_path / "user-run" / "report.html").read_text("utf-8")
    assert all(phrase in user_report for phrase in ("svm", "naive-bayes", "do not measure model quality"))
    assert "random-forest" not in user_report


def test_render_comparison_does_not_wrap_model_names_at_80_columns():
    console = Console(width=80, record=True)
    console.print(render_comparison(read_rows(RECORDED_DIRECTORY / "brums-2019"), published_scores.BRUMS, "Recorded"))
    assert console.export_text().count("lstm-capsule-attention* ") >= 2
