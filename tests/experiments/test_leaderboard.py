from dataclasses import replace

import pytest

from common.data.catalogue import DATASETS
from common.data.comments import Comments
from common.data.datasets import list_tasks
from experiments import data, leaderboard
from experiments.plans.leaderboard.rows import ABLATION_PAIRS, DATASET_TASKS, MODELS
from experiments.reporting import overview, published_scores
from experiments.reporting.results import read_predictions, read_rows
from experiments.stages.leaderboard import data as leaderboard_data
from experiments.stages.leaderboard.tasks import LABELS, get_task_labels
from experiments.stages.scoring import load_split, save_splits
from tests.support import create_toy_task

FAST_ARGUMENTS = ["--set", "learning_rate=3e-3", "epochs=2", "max_length=16", "layers=1"]


def create_toy_split(name, split, task):
    texts, classes = create_toy_task(126 if split == "train" else 30, len(name + split), ("kind", "rude", "spam"))
    labels = []
    for index, toy_class in enumerate(classes):
        if task == "a":
            labels.append(DATASETS[name].labels[0 if toy_class == "kind" else 1])
        else:
            spam_label = LABELS[task][3 if task == "b" and index % 2 else 2]
            labels.append({"kind": "NONE", "rude": LABELS[task][1], "spam": spam_label}[toy_class])
    return Comments([str(index) for index in range(len(texts))], [f"{text} {name[-2:]}" for text in texts], labels)


@pytest.fixture
def toy_datasets(monkeypatch):
    """Replace every data set with a toy one. Return a function that reverses the test labels of later loads."""
    reversal_requests = []

    def load_dataset(name, data_dir, splits=(), task="a"):
        test = create_toy_split(name, "test", task)
        test = replace(test, labels=test.labels[::-1]) if reversal_requests else test
        return {"train": create_toy_split(name, "train", task), "test": test, "dev": test}

    for module in (data, leaderboard_data):
        monkeypatch.setattr(module, "load_dataset", load_dataset)
    return lambda: reversal_requests.append(True)


def read_records_by_key(directory):
    return {
        (record["dataset"], record["task"], record["model"], record["split"]): record for record in read_rows(directory)
    }


@pytest.mark.slow
def test_validate_uses_no_test_set_and_a_later_run_reuses_its_training(run, toy_datasets, checkpoints, tmp_path):
    arguments = [
        *FAST_ARGUMENTS,
        "--checkpoint",
        checkpoints["xlm-roberta"],
        "--datasets",
        "hasoc2019-de",
        "--out",
        "out",
    ]
    assert run(leaderboard, *arguments, "--validate")[0] == 0
    records = read_records_by_key(tmp_path / "out")
    assert set(records) == {("hasoc2019-de", task, model, "validation") for task in "ab" for model in MODELS}
    table = overview.build_ablation_table(list(records.values()))
    assert table.header == ["component", "mean", "de", "de B", "models"]
    for table_row, pair in zip(table.rows, ABLATION_PAIRS.values(), strict=True):
        with_component, without_component = (
            records["hasoc2019-de", "b", model, "validation"]["macro_f1"] for model in pair
        )
        assert float(table_row[3]) == pytest.approx(with_component - without_component, abs=6e-4)

    output = run(leaderboard, *arguments, "--dry-run")[1]
    assert "2-epoch fine-tuning 0 cached" in output
    assert "2-epoch target fine-tuning 0 cached" in output
    status, output = run(leaderboard, *arguments)
    assert status == 0
    assert "hasoc2019-de B, test" in output
    assert "newer encoder and more training data" in output
    all_records = read_records_by_key(tmp_path / "out")
    assert {key[2] for key in set(all_records) - set(records)} == {"best", "ngram"}
    assert all(all_records[key]["confusion"] == record["confusion"] for key, record in records.items())
    assert all_records["hasoc2019-de", "a", "best", "test"]["macro_f1"] > 0.9
    for split in ("validation", "test"):
        predictions_a, predictions_b = (
            read_predictions(tmp_path / "out", all_records["hasoc2019-de", task, "best", split]) for task in "ab"
        )
        assert [label == "NOT" for label in predictions_a.values()] == [
            label == "NONE" for label in predictions_b.values()
        ]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert all(
        phrase in page for phrase in ("Learning curves of joint+further", "Against the best published entry", "0.3468")
    )
    assert all(
        phrase in (tmp_path / "out" / name).read_text("utf-8")
        for name in ("report.html", "report.md", "report.tex")
        for phrase in ("German B", "Multi-task fine-tuning")
    )


@pytest.mark.parametrize("ngram_only", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_predictions_are_independent_of_the_test_labels(run, toy_datasets, checkpoints, tmp_path, ngram_only):
    arguments = ["--models", "ngram"] if ngram_only else [*FAST_ARGUMENTS, "--checkpoint", checkpoints["xlm-roberta"]]
    arguments += ["--datasets", "dravidian2020-ml", "--out"]
    assert run(leaderboard, *arguments, "original")[0] == 0
    toy_datasets()
    assert run(leaderboard, *arguments, "reversed")[0] == 0
    original_records, reversed_records = (
        read_records_by_key(tmp_path / "original"),
        read_records_by_key(tmp_path / "reversed"),
    )
    assert {key[3] for key in original_records} == {"validation", "dev", "dev-unseen"}
    for key, record in original_records.items():
        assert (tmp_path / "original" / record["predictions"]).read_text() == (
            tmp_path / "reversed" / record["predictions"]
        ).read_text()
        assert (record["confusion"] == reversed_records[key]["confusion"]) == (key[3] == "validation")


def test_pool_datasets_excludes_the_evaluation_texts_of_other_sources(tmp_path):
    def write_source(name, **splits):
        (tmp_path / name).mkdir()
        save_splits(tmp_path / name, {split: Comments(texts, texts, texts) for split, texts in splits.items()})
        return tmp_path / name

    first = write_source("first", train=["kept", "in its own test"], validation=["Held out"], test=["in its own test"])
    second = write_source("second", train=["@user held  OUT", "in its own test", "kept too"])
    leaderboard_data.pool_datasets(tmp_path, first=first, second=second)
    assert load_split(tmp_path, "train").texts == ["kept", "in its own test", "kept too"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--models", "joint"], "Add --validate"),
        (["--datasets", "hasoc2019-de", "--task", "c"], "--task c: there is no sub-task C in hasoc2019-de"),
        (["--demo", "--task", "b"], "no sub-task B in the demo's sample"),
        (["--set", "share=2"], "from 0 to 1"),
    ],
)
def test_invalid_options_stop_the_run_before_training(run, no_training, arguments, message):
    status, output = run(leaderboard, *arguments)
    assert (status, message in output) == (1, True)


def test_set_share_modifies_only_the_models_that_fit_the_blend_weight(run, toy_datasets, checkpoints):
    arguments = ["--validate", "--dry-run", "--datasets", "dravidian2020-ml", "--set", "share=0.3"]
    output = " ".join(run(leaderboard, *arguments, "--checkpoint", checkpoints["xlm-roberta"])[1].split())
    assert output.count("share=0.3") == 1
    assert "share=0.3: alone+ngram, best-longer, best-three, best-plain, best Device:" in output


def test_tasks_and_labels_match_the_catalogue():
    for name, (tasks, _) in DATASET_TASKS.items():
        assert (list(tasks), get_task_labels(name, "a")) == (list_tasks(name), DATASETS[name].labels)


@pytest.mark.parametrize(("interval", "verdict"), [([0.62, 0.7], "ahead"), ([0.6, 0.7], "tie"), ([0.5, 0.6], "behind")])
def test_verdict_is_a_tie_when_the_interval_contains_the_published_score(interval, verdict):
    record = {"dataset": "hasoc2019-de", "task": "a", "model": "best", "split": "test", "macro_f1_interval": interval}
    assert published_scores.BEST_ENTRIES.get_verdict(record) == verdict
