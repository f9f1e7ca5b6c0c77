from functools import partial

import numpy as np
import pytest

from common import metrics
from experiments.pipeline.command import RECORDED_DIRECTORY
from experiments.plans.leaderboard.rows import ABLATION_PAIRS
from experiments.reporting import claims, overview
from experiments.reporting.results import read_rows

COMPONENT_NAMES = {pair: name for name, pair in ABLATION_PAIRS.items()}


def create_record(model, score, dataset="hasoc2019-de", split="validation", **overrides):
    scores = {name: score for name in ("macro_f1", "weighted_f1")}
    intervals = {f"{name}_interval": [score - 0.02, score + 0.02] for name in scores}
    defaults = {"task": "a", "seed": 0, "setup": {}, "demo": False, "departures": [], "confusion": [[1, 0], [0, 1]]}
    key = {"dataset": dataset, "model": model, "split": split}
    return {**key, **scores, **intervals, **defaults, "training": {}, **overrides}


def test_leaderboard_table_uses_the_published_score_and_metric_of_each_test_set():
    records = [
        create_record("best", 0.9),
        create_record("best", 0.64, split="test"),
        create_record("ngram", 0.6, split="test"),
        create_record("best", 0.3, split="test", task="b"),
        create_record("best", 0.92, "dravidian2020-ml", "dev", macro_f1=0.1),
        create_record("best", 0.9, "dravidian2020-ml", "dev-unseen"),
        create_record("best", 1, "demo-de", "test", demo=True),
    ]
    table = overview.build_leaderboard_table(records)
    assert table.header == ["data", "published", "best", "ngram"]
    assert table.rows == [
        ["German", "0.6162", "0.640 (0.620-0.660) ahead", "0.600 (0.580-0.620) tie"],
        ["German B", "0.3468", "0.300 (0.280-0.320) behind", "-"],
        ["Malayalam dev", "0.93", "0.920 (0.900-0.940) tie", "-"],
        ["Malayalam dev-unseen", "-", "0.900 (0.880-0.920)", "-"],
    ]


def test_ablation_table_compares_within_a_seed_and_skips_models_with_several_setups():
    records = [
        create_record("ngram", 0.5),
        create_record("alone", 0.6),
        create_record("ngram", 0.5, task="b"),
        create_record("alone", 0.8, task="b"),
    ]
    other_seed = [create_record("ngram", 0.5, seed=1), create_record("alone", 0.4, seed=1)]
    first, second = overview.build_overview_tables(records + other_seed, narrow=False)
    assert first.rows[0][1:] == ["+0.200", "+0.100", "+0.300", "alone minus ngram"]
    assert second.rows[0][1:-1] == ["-0.100", "-0.100"]
    assert second.title.endswith("seed 1")

    table = overview.build_ablation_table([*records, create_record("alone", 0.9, setup={"set": {"epochs": 9}})])
    assert table.rows[0][:-1] == [f"{COMPONENT_NAMES['alone', 'ngram']} (1 of 2 sub-tasks)", "+0.300", "-", "+0.300"]
    assert all(any(phrase in note for note in table.notes) for phrase in ("--set", "no confidence intervals"))


def test_leaderboard_table_marks_the_best_model_of_each_test_set():
    records = [create_record("best", 0.64, split="test"), create_record("ngram", 0.6, split="test")]
    records += [
        create_record("best", 0.3, split="test", task="b"),
        create_record("ngram", 0.31, split="test", task="b"),
    ]
    assert overview.build_leaderboard_table(records).best_cells == {(0, 2), (1, 3)}


def test_ablation_table_defines_language_codes_only_when_it_shows_them():
    records = [create_record("ngram", 0.5, task="b"), create_record("alone", 0.6, task="b")]
    (table,) = overview.build_overview_tables(records, narrow=False)
    assert table.notes[-1].startswith("In the column names, de is German. B is the sub-task")
    assert "German" not in " ".join(overview.build_overview_tables(records, narrow=True)[0].notes)


def test_ablation_table_marks_pairs_that_differ_in_precision():
    float32, bfloat16 = {"precision": "float32"}, {"precision": "mixed_bfloat16"}
    summaries = {"ngram": {}, "alone": float32, "best": float32, "best-even": float32}
    summaries["best-three"] = {"members": [bfloat16]}
    table = overview.build_ablation_table(
        [create_record(model, 0.5, training=training) for model, training in summaries.items()]
    )
    assert [row[0] for row in table.rows] == [
        COMPONENT_NAMES["alone", "ngram"],
        COMPONENT_NAMES["best", "best-even"],
        COMPONENT_NAMES["best-three", "best"] + "‡",
    ]
    assert any("precisions" in note for note in table.notes)


@pytest.mark.parametrize(("min_score", "expected"), [(0.51, "+0.100†"), (0.49, "+0.100")])
def test_ablation_table_marks_significance_only_if_the_interval_excludes_zero(min_score, expected):
    samples = {"ngram": np.full(100, 0.5), "alone": np.linspace(min_score, 0.7, 100)}
    table = overview.build_ablation_table(
        [create_record("ngram", 0.5), create_record("alone", 0.6)], bootstrap=lambda record: samples[record["model"]]
    )
    assert table.rows[0][1] == expected


def test_bootstrap_macro_f1_matches_the_paired_bootstrap_interval(real_data):
    directory = RECORDED_DIRECTORY / "leaderboard"
    key = ("hasoc2019-hi", "b", "validation")
    records = {
        record["model"]: record
        for record in read_rows(directory)
        if (record["dataset"], record["task"], record["split"]) == key
    }
    true_ids, predictions = claims._load_labels_and_predictions(list(records.values()), directory, real_data)
    expected = metrics.bootstrap_paired_difference(
        true_ids, predictions["best"][None], predictions["ngram"][None], metrics.compute_macro_f1
    )
    bootstrap = partial(claims.bootstrap_macro_f1, directory, real_data)
    differences = bootstrap(records["best"]) - bootstrap(records["ngram"])
    assert np.percentile(differences, [2.5, 97.5]) == pytest.approx(expected[1:], abs=0.003)
