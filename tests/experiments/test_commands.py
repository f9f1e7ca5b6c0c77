"""End-to-end tests of both papers' commands, on the bundled sample and tiny checkpoints."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest

from common.data.downloads import Download
from common.errors import InputError
from common.training import devices
from experiments import brums_2019, data, wlvrit_2020
from experiments.pipeline import command
from experiments.pipeline.stage import sort_topologically
from experiments.reporting.results import read_rows
from experiments.stages import scoring, vectors
from tests.support import ROOT, write_toy_vectors
from wlvrit.settings import BASELINES


@pytest.mark.slow
def test_brums_demo_prints_its_sections_in_order_and_saves_predictions(run, checkpoints, tmp_path):
    status, output = run(brums_2019, "--demo", "--models", "bert", "cnn-2d", "--checkpoint", checkpoints["bert"])
    assert status == 0
    expected_phrases = [
        "vectors corpus: cnn-2d",
        "cnn-2d, test: macro F1",
        "bert, test",
        "Demo: What was reproduced? Nothing",
    ]
    expected_phrases += ["Demo: German, demo-de", "Recorded: What was reproduced?"]
    offsets = [output.index(phrase) for phrase in expected_phrases]
    assert offsets == sorted(offsets)
    assert "published" not in output[: offsets[-1]]
    assert "model-labelled" in output

    output_directory = tmp_path / "runs" / "brums-2019-de-demo"
    records = read_rows(output_directory)
    assert [(record["model"], record["n"]) for record in records] == [
        ("cnn-2d", 18),
        ("cnn-2d", 30),
        ("bert", 18),
        ("bert", 30),
    ]
    for record in records:
        assert record["demo"]
        with (output_directory / record["predictions"]).open() as file:
            predictions = [line["prediction"] for line in csv.DictReader(file)]
        assert predictions.count("HOF") == record["confusion"][0][1] + record["confusion"][1][1]


@pytest.mark.slow
def test_wlvrit_run_compares_with_the_paper_and_marks_departures(run, checkpoints, sample_as_real_data, tmp_path):
    options = [
        "--no-lemmatise",
        "--checkpoint",
        checkpoints["xlm-roberta"],
        "--out",
        "out",
        "--models",
        *BASELINES,
        "xlmr",
    ]
    status, output = run(wlvrit_2020, *options)
    assert status == 0
    records = read_rows(tmp_path / "out")
    assert [(record["split"], record["n"]) for record in records] == [("dev", 35), ("dev-unseen", 30)] * 4
    assert f" 0.92 {records[2]['weighted_f1'] - 0.92:+.3f} " in output
    assert "svm*" in output
    assert output.index("This run: What was reproduced?") < output.index("This run: Malayalam")
    assert f"Malayalam random-forest* 0.93 {records[4]['weighted_f1']:.3f} " in output
    # Each term is defined once among the score lines, under the first line that uses it.
    plan, _, score_lines = output.partition("This run:")[0].partition("Stages:")
    assert "xlmr is XLM-RoBERTa" in plan
    assert score_lines.count("dev-unseen is dev without") == 1
    assert score_lines.index("xlmr, dev:") < score_lines.index("xlmr is XLM-RoBERTa") < score_lines.index("xlmr, dev-u")
    assert "the paper used FacebookAI/xlm-roberta-large" in output
    assert len(records[-1]["training"]["history"]["val_macro_f1"]) == 3


def test_demo_skips_missing_wordnet_and_an_unusable_checkpoint(run, without_wordnet, tmp_path):
    status, output = run(
        wlvrit_2020, "--demo", "--encoders", "mbert", "--checkpoint", tmp_path / "absent", "--out", "out"
    )
    assert status == 0
    assert "skips lemmatisation" in output
    assert "skips the models that need this checkpoint" in output
    assert [record["setup"] for record in read_rows(tmp_path / "out")] == [{"lemmatise": False}] * 3


@pytest.mark.parametrize(
    ("experiment", "arguments", "expected"),
    [
        (wlvrit_2020, ["--tables", "1"], "--no-lemmatise"),
        (wlvrit_2020, ["--no-lemmatise", "--encoders", "xlmr", "--checkpoint", "./absent"], "neither a directory"),
        (wlvrit_2020, ["--checkpoint", "./absent"], "--encoders"),
        (wlvrit_2020, ["--tables", "1", "--checkpoint", "./absent"], "select none"),
        (wlvrit_2020, ["--no-lemmatise", "--out", "file/results"], "another --out"),
        (wlvrit_2020, ["--models", "xlmr", "--encoders", "mbert"], "--encoders mbert excludes"),
        (wlvrit_2020, ["--tables", "4", "--submit", "labels.csv"], "--models xlmr+tl+ase+lm"),
        (wlvrit_2020, ["--submit", "file"], "not an earlier submission"),
        (wlvrit_2020, ["--submit", "file/labels.csv"], "another --submit"),
        (wlvrit_2020, ["--set", "epoch=1"], "member.epochs"),
        (wlvrit_2020, ["--tables", "2", "--set", "mask_share=0.2"], "no such setting"),
        (wlvrit_2020, ["--set", "epochs=1.5"], "must be an integer"),
        (wlvrit_2020, ["--set", "lm.epochs=0"], "above 0"),
        (wlvrit_2020, ["--set", "learning_rate=nan"], "above 0"),
        (wlvrit_2020, ["--set", "precision=half"], "float32"),
        (wlvrit_2020, ["--tables", "1", "--scheduler", "nonsense://127.0.0.1:1"], "cannot connect to a Dask scheduler"),
        (brums_2019, ["--set", "skip_gram.dimensions=16"], "multiple of 10"),
        (brums_2019, ["--set", "folds=1"], "2 or more"),
        (brums_2019, ["--lang", "de", "--checkpoint", "./absent"], "neither a directory"),
        (brums_2019, ["--models", "cnn-2d", "--vectors", "absent.vec"], "there is no file absent.vec"),
    ],
)
@pytest.mark.usefixtures("sample_as_real_data", "without_wordnet", "no_training")
def test_invalid_input_stops_the_run_before_training(run, tmp_path, experiment, arguments, expected):
    (tmp_path / "file").write_text("a,b")
    status, output = run(experiment, *arguments)
    assert status == 1
    assert expected in output.partition("Stopped:")[2]


@pytest.mark.parametrize(("experiment", "file_name"), [(brums_2019, "english_dataset.zip"), (wlvrit_2020, "dev.csv")])
def test_missing_data_prints_the_recorded_results_and_a_hint(run, no_training, tmp_path, experiment, file_name):
    status, output = run(experiment, "--data-dir", tmp_path)
    assert status == 1
    recorded, _, message = output.partition("Stopped:")
    assert "Recorded:" in recorded
    for phrase in ("https://raw.githubusercontent.com/", file_name, str(tmp_path), "--demo"):
        assert phrase in message


def test_interrupted_run_prints_its_results_and_resumes(run, monkeypatch, tmp_path):
    def raise_interrupt(**options):
        raise KeyboardInterrupt

    arguments = ["--demo", "--tables", "1", "--no-lemmatise", "--out", "out"]
    with monkeypatch.context() as patch:
        patch.setitem(scoring.PAPER_ESTIMATORS, "svm", raise_interrupt)
        status, output = run(wlvrit_2020, *arguments)
    assert status == 130
    assert "Demo: Malayalam, demo-ml" in output
    assert str(tmp_path / "cache" / "stages") in output
    (first_record,) = read_rows(tmp_path / "out")

    monkeypatch.setitem(scoring.PAPER_ESTIMATORS, "naive-bayes", raise_interrupt)
    assert run(wlvrit_2020, *arguments)[0] == 0
    records = read_rows(tmp_path / "out")
    assert len(records) == 3
    assert records[0] == first_record


def test_fingerprint_changes_with_the_checkpoint_files_and_the_precision(checkpoints, tmp_path, monkeypatch):
    directory = shutil.copytree(checkpoints["bert"], tmp_path / "copy")
    (entry,) = brums_2019.plan_entries(
        command.parse_arguments(brums_2019.EXPERIMENT, ["--demo", "--models", "bert", "--checkpoint", str(directory)]),
        0,
    )
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: False)
    original = entry.stage.get_fingerprint()
    shutil.copy(f"{checkpoints['xlm-roberta']}/model.safetensors", directory)
    with_new_weights = entry.stage.get_fingerprint()
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: True)
    assert original != with_new_weights != entry.stage.get_fingerprint()


def test_wikipedia_vectors_are_downloaded_and_filtered_to_the_vocabulary(server, monkeypatch, tmp_path):
    server.files["/wiki.de.vec"] = write_toy_vectors(tmp_path / "all.vec", ["ist", "zzz", "du"]).read_bytes()
    monkeypatch.setattr(
        vectors, "get_wikipedia_download", lambda _: Download(f"{server.url}/wiki.de.vec", None, "fasttext")
    )
    data.split_hasoc(tmp_path, "demo-de", None, 0.2, seed=0)
    monkeypatch.setattr("common.data.downloads.RETRY_DELAYS_SECONDS", (0,))
    server.failure = "cut"
    with pytest.raises(InputError, match="--vectors corpus"):
        vectors.prepare_wikipedia_vectors(tmp_path, tmp_path, "de", None)
    server.failure = None
    vectors.prepare_wikipedia_vectors(tmp_path, tmp_path, "de", None)
    assert [line.split()[0] for line in (tmp_path / "vectors.vec").read_text().splitlines()] == ["2", "ist", "du"]


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("brums_2019", ["--recorded"]),
        ("wlvrit_2020", ["--recorded"]),
        ("wlvrit_2020", ["--demo", "--tables", "1", "--no-lemmatise"]),
    ],
)
@pytest.mark.slow
def test_commands_without_keras_models_do_not_import_tensorflow(tmp_path, module, arguments):
    script = (
        f"import sys; from experiments.{module} import main; "
        "sys.exit(main() or bool({'keras', 'tensorflow'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, *arguments, "--out", tmp_path]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert "Recorded:" in process.stdout


@pytest.mark.slow
def test_table_1_matches_the_published_scores(run, real_data, tmp_path):
    assert run(wlvrit_2020, "--tables", "1", "--data-dir", real_data, "--out", "out")[0] == 0
    scores = [
        (record["weighted_f1"], record["macro_f1"])
        for record in read_rows(tmp_path / "out")
        if record["split"] == "dev"
    ]
    assert scores == [pytest.approx(published, abs=0.015) for published in [(0.89, 0.80), (0.92, 0.86), (0.93, 0.87)]]


@pytest.mark.slow
def test_multiple_seeds_give_one_record_each_and_their_mean(run, tmp_path):
    status, output = run(wlvrit_2020, "--demo", "--tables", 1, "--no-lemmatise", "--seeds", 1, 2, "--out", "out")
    assert status == 0
    scores = [record["weighted_f1"] for record in read_rows(tmp_path / "out") if record["model"] == "random-forest"]
    assert "random-forest seed 2, dev" in output
    assert f"random-forest* mean ± SD, 2 seeds {np.mean(scores):.3f} " in output
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert f"forest\\* mean ± SD, 2 seeds | {np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f} |" in report


def test_modified_record_is_marked_and_saved_beside_the_unmodified_one(run, tmp_path):
    arguments = ["--demo", "--models", "naive-bayes", "svm", "--no-lemmatise", "--out", "out"]
    run(wlvrit_2020, *arguments)
    status, output = run(wlvrit_2020, *arguments, "--set", "naive-bayes.alpha=50", "svm.alpha=0.001")
    assert status == 0
    unmodified, svm, modified = read_rows(tmp_path / "out")
    assert [record["modified"] for record in (unmodified, svm, modified)] == [False, False, True]
    assert modified["setup"]["set"] == {"naive-bayes.alpha": 50}
    assert modified["settings"]["options"]["settings"] == {"alpha": 50}
    assert len({(tmp_path / "out" / record["predictions"]).read_text() for record in (unmodified, modified)}) == 2
    assert "naive-bayes*~" in output
    assert "modified by naive-bayes.alpha=50" in output


def test_set_applies_a_bare_name_to_all_groups_and_a_qualified_name_to_one():
    arguments = [
        "--size",
        "base",
        "--models",
        "xlmr+tl+lm",
        "--set",
        "english.epochs=1",
        "epochs=5",
        "--set",
        "layers=2",
    ]
    (entry,) = wlvrit_2020.plan_entries(command.parse_arguments(wlvrit_2020.EXPERIMENT, arguments), 0)
    steps = [stage.settings["settings"] for stage in sort_topologically(entry.stage) if stage.cacheable]
    assert [(step.epochs, step.layers) for step in steps] == [(1, 2), (5, 2), (5, 2)]

    arguments = ["--lang", "de", "--models", "cnn-2d", "--set", "epochs=5", "folds=2", "max_length=none"]
    (entry,) = brums_2019.plan_entries(command.parse_arguments(brums_2019.EXPERIMENT, arguments), 0)
    assert entry.overrides == {"network.epochs": 5, "network.folds": 2, "network.max_length": None}
    assert (len(entry.stage.inputs), entry.settings["skip_gram"].epochs) == (2, 100)


def test_dry_run_lists_cached_stages_without_training(run, checkpoints, request, tmp_path):
    run(wlvrit_2020, "--demo", "--no-lemmatise", "--models", "svm", "--out", "first")
    request.getfixturevalue("no_training")
    arguments = ["--models", "svm", "mbert+tl", "--checkpoint", checkpoints["bert"], "--out", "out"]
    status, output = run(wlvrit_2020, "--demo", "--no-lemmatise", "--dry-run", *arguments)
    assert status == 0
    assert "demo-ml svm 0 cached demo-en mbert 0 to run, about" in output
    assert "1 cached, 2 to run. Estimated time:" in output
    assert not (tmp_path / "out").exists()
    assert "Stages: 0 cached, 4 to run." in run(brums_2019, "--demo", "--models", "cnn-2d", "--dry-run")[1]
    assert len(list((tmp_path / "cache").rglob("stage.json"))) == 1


@pytest.mark.slow
def test_record_is_not_marked_cached_when_retrained_folds_give_identical_predictions(run, toy_vectors):
    arguments = ["--demo", "--lang", "en", "--models", "cnn-2d", "--vectors", toy_vectors, "--set", "epochs=1"]
    run(brums_2019, *arguments)
    assert "(demo, modified)" in run(brums_2019, *arguments, "stop_patience=20")[1]
    assert "(demo, cached, modified)" in run(brums_2019, *arguments, "stop_patience=20")[1]
