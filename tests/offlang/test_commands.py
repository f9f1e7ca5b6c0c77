import json
import os
import subprocess
import sys
import tracemalloc

import pytest
from sklearn.metrics import f1_score

import offlang
from offlang.commands import main
from tests.support import ROOT, create_toy_task, read_csv, write_csv

TEXTS, LABELS = create_toy_task(200)
UNSEEN_TEXTS = [f"{text} new" for text in create_toy_task(40, seed=1)[0]]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    train_path = write_csv(directory / "train.csv", [["text", "label"], *zip(TEXTS, LABELS, strict=True)])
    assert main(["train", str(train_path), "--out", str(directory / "model"), "--positive", "rude"]) == 0
    return str(directory / "model")


@pytest.fixture(autouse=True)
def _temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def input_path(tmp_path):
    rows = [[f"{index:03}", text] for index, text in enumerate(UNSEEN_TEXTS)]
    return write_csv(tmp_path / "new.csv", [["id", "text"], *rows])


def test_predict_output_csv_round_trips_escaped_comments(model_directory, tmp_path):
    texts = [f"@someone {text}" for text in TEXTS[:20]]
    write_csv(tmp_path / "in.csv", [["text", "label"], *zip(texts, LABELS, strict=False)])
    offlang.predict(model_directory, "in.csv", "once.csv")
    offlang.predict(model_directory, "once.csv", "twice.csv")
    rows = read_csv(tmp_path / "twice.csv")[1:]
    assert [row[0] for row in rows] == [f"'{text}" for text in texts]
    assert [row[2:5] for row in rows] == [row[5:] for row in rows]
    assert offlang.evaluate(model_directory, "once.csv")["seen"]["n"] == 20


def test_evaluate_logs_warnings_for_skipped_rows(model_directory, tmp_path, caplog):
    (tmp_path / "in.csv").write_text("Export of May\ntext,label\nidiot,rude\nlovely,\n")
    with caplog.at_level("WARNING", "offlang"):
        offlang.evaluate(model_directory, "in.csv", skip_unlabelled=True)
    assert "header is on line 2" in caplog.text
    assert "Rows skipped for a missing label: 1" in caplog.text


def test_train_prints_baseline_and_writes_only_model_directory(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", [["text", "label"], *zip(TEXTS[:100], LABELS, strict=False)])
    write_csv(
        tmp_path / "b.txt",
        [(f"{label.upper()} ", text) for text, label in zip(TEXTS[150:], LABELS, strict=False)],
        delimiter=";",
    )
    assert main(["train", "a.csv", "b.txt", "--out", "model"]) == 0
    assert "majority class" in capsys.readouterr().out
    description = json.loads((tmp_path / "model" / "model.json").read_text())
    assert (description["format_version"], description["labels"], description["rows"]) == (3, ["kind", "rude"], 150)
    assert description["held_out"]["macro_f1"] > 0.9 > 0.4 > description["held_out"]["baseline"]["macro_f1"]
    assert sorted(os.listdir()) == ["a.csv", "b.txt", "model"]


def test_predict_keeps_every_row_and_matches_model(model_directory, input_path, tmp_path):
    assert main(["predict", model_directory, "new.csv", "--out", "out.csv"]) == 0
    header, *rows = read_csv(tmp_path / "out.csv")
    assert header == ["id", "text", "prediction", "score_kind", "score_rude"]
    assert [row[:2] for row in rows] == read_csv(input_path)[1:]
    model = offlang.load(model_directory)
    assert [row[2] for row in rows] == model.predict(UNSEEN_TEXTS).tolist()
    assert [float(row[4]) for row in rows] == pytest.approx(model.predict_proba(UNSEEN_TEXTS)[:, 1], abs=1e-6)

    assert main(["predict", model_directory, "out.csv", "--out", "again.csv"]) == 0
    assert read_csv(tmp_path / "again.csv")[0] == [*header, "prediction_2", "score_kind_2", "score_rude_2"]


def test_predict_reads_stdin_without_importing_keras(model_directory):
    program = "import sys; from offlang.commands import main; main(); assert 'keras' not in sys.modules"
    arguments = [sys.executable, "-c", program, "predict", model_directory, "-", "--out-format", "jsonl"]
    process = subprocess.run(arguments, input=b"idiot, clown\n\nlovely\n", capture_output=True, check=True, cwd=ROOT)
    rows = list(map(json.loads, process.stdout.splitlines()))
    assert [row["text"] for row in rows] == ["idiot, clown", "", "lovely"]
    assert (rows[0]["prediction"], rows[2]["prediction"]) == ("rude", "kind")


def test_predict_never_overwrites_input(model_directory, input_path, tmp_path, capsys):
    original_bytes = input_path.read_bytes()
    (tmp_path / "link.csv").symlink_to(input_path)
    assert [main(["predict", model_directory, "new.csv", "--out", out]) for out in ("./new.csv", "link.csv")] == [1, 1]
    assert "is the input file" in capsys.readouterr().err
    assert input_path.read_bytes() == original_bytes


@pytest.mark.parametrize("output_format", ["csv", "jsonl", "xlsx", "parquet"])
def test_predict_keeps_previous_output_when_interrupted(
    model_directory, input_path, tmp_path, monkeypatch, output_format
):
    errors = iter([None, KeyboardInterrupt])

    def interrupt_second_batch(self, probabilities):
        if error := next(errors):
            raise error
        return self.decision_.decide_labels(probabilities)

    model = offlang.load(model_directory)
    monkeypatch.setattr("offlang.prediction.resolve_model", lambda _: model)
    monkeypatch.setattr("offlang.prediction.BATCH_ROWS", 10)
    monkeypatch.setattr(offlang.Model, "decide_labels", interrupt_second_batch)
    (tmp_path / f"out.{output_format}").write_text("previous")
    assert main(["predict", model_directory, "new.csv", "--out", f"out.{output_format}"]) == 130
    assert (tmp_path / f"out.{output_format}").read_text() == "previous"
    assert sorted(os.listdir()) == ["new.csv", f"out.{output_format}"]


@pytest.mark.slow
def test_predict_peak_memory_is_independent_of_row_count(model_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("offlang.prediction.BATCH_ROWS", 200)
    model, peak_bytes = offlang.load(model_directory), []
    for row_count in (2000, 20_000):
        write_csv(tmp_path / "in.csv", [["id", "text"], *([index, f"the film {index}"] for index in range(row_count))])
        tracemalloc.start()
        assert offlang.predict(model, "in.csv", "out.csv") == row_count
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.2 * peak_bytes[0]


def test_evaluate_reports_seen_and_unseen_rows_separately(model_directory, tmp_path, capsys):
    texts, true_labels = TEXTS[:20] + UNSEEN_TEXTS, LABELS[:20] + ["rude"] * 10 + LABELS[10:40]
    write_csv(tmp_path / "test.csv", [["text", "label"], *zip(texts, map(str.upper, true_labels), strict=True)])
    assert main(["evaluate", model_directory, "test.csv", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    predictions = offlang.load(model_directory).predict(texts)
    for average in ("macro", "weighted"):
        assert metrics[f"{average}_f1"] == pytest.approx(f1_score(true_labels, predictions, average=average))
    assert (metrics["n"], metrics["seen"]["n"], metrics["unseen"]["confusion"]) == (60, 20, [[15, 0], [5, 20]])
    assert metrics["macro_f1_interval"][0] < metrics["macro_f1"] < metrics["macro_f1_interval"][1]
    assert main(["evaluate", model_directory, "test.csv"]) == 0
    output = capsys.readouterr().out
    assert "seen in training" in output
    assert "Precision 1.00, recall 0.86 (30 comments flagged)." in output


def test_evaluate_rejects_unknown_label(model_directory, tmp_path, capsys):
    write_csv(tmp_path / "test.csv", [["text", "label"], ["idiot", "rude"], ["buy", "\x1b[2Jspam"]])
    assert main(["evaluate", model_directory, "test.csv"]) == 1
    message = capsys.readouterr().err
    assert "line 3: unknown label" in message
    assert "\x1b" not in message
    assert main(["evaluate", model_directory, "test.csv", "--rename", "\x1b[2Jspam=rude"]) == 0
    assert offlang.evaluate(model_directory, "test.csv", skip_unlabelled=True)["macro_f1"] == 1


def test_methods_lists_every_family(capsys):
    assert main(["methods"]) == 0
    assert {"ngram", "svm", "gru-capsule", "bert", "xlmr", "+tl"} <= set(capsys.readouterr().out.split())
