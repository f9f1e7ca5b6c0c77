"""All of WLV-RIT on a tiny encoder: serially, after a kill, and on several workers."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest

from common.data.comments import Comments
from common.transformer.checkpoint import Checkpoint
from experiments import data, wlvrit_2020
from experiments.pipeline import command
from experiments.pipeline.stage import sort_topologically
from experiments.plans.wlvrit_rows import LABELS
from experiments.reporting import published_scores
from experiments.reporting.results import read_rows
from experiments.stages import scoring, wlvrit
from tests.support import ROOT, create_runner, create_toy_task
from wlvrit.self_ensemble import SelfEnsemble
from wlvrit.settings import Selection
from wlvrit.transformer import WlvritClassifier


def test_default_plan_has_19_entries_that_share_stages():
    entries = wlvrit_2020.plan_entries(command.parse_arguments(wlvrit_2020.EXPERIMENT, ["--size", "base"]), seed=0)
    assert sorted((entry.dataset, entry.model, "dev") for entry in entries) == sorted(published_scores.WLVRIT.scores)
    assert len(entries) == 19
    long_stages = [stage for stage in sort_topologically(*(entry.stage for entry in entries)) if stage.estimate_cost]
    expected = {wlvrit.train_english: 2, wlvrit.run_masked_lm_stage: 4, wlvrit.fit_and_predict_member: 24}
    assert Counter(stage.function for stage in long_stages) == expected


def read_probabilities(directory):
    """Return each model's positive-class probabilities, from its predictions file."""
    probabilities = {}
    for record in read_rows(directory):
        with (directory / record["predictions"]).open() as file:
            probabilities[record["model"]] = [float(line["score_Offensive"]) for line in csv.DictReader(file)]
    return probabilities


def assert_probabilities_close(directory, expected):
    probabilities = read_probabilities(directory)
    assert probabilities.keys() == expected.keys()
    for model in probabilities:
        np.testing.assert_allclose(probabilities[model], expected[model], atol=1e-5)


FAST_ARGUMENTS = [
    "--demo",
    "--no-lemmatise",
    "--encoders",
    "xlmr",
    "--set",
    "learning_rate=5e-3",
    "epochs=5",
    "attempts=1",
]


@pytest.fixture
def learnable_sample(monkeypatch):
    """Replace the bundled sample, which a randomly initialized encoder cannot learn, with a toy task."""

    def load_sample(language):
        texts, labels = create_toy_task(120, seed=ord(language[0]))
        label_map = dict(zip(("kind", "rude"), ("NOT", "HOF") if language == "en" else LABELS, strict=True))
        return Comments([f"id-{index}" for index in range(120)], texts, [label_map[label] for label in labels])

    monkeypatch.setattr(data, "load_sample", load_sample)


@pytest.mark.slow
def test_five_tables_give_distinct_models_and_a_submission(run, checkpoints, learnable_sample, request, tmp_path):
    arguments = [*FAST_ARGUMENTS, "members=2", "--checkpoint", checkpoints["bert"], "--out", "out"]
    assert run(wlvrit_2020, *arguments)[0] == 0
    records = {record["model"]: record for record in read_rows(tmp_path / "out")}
    assert len(records) == 11
    probabilities = read_probabilities(tmp_path / "out")
    assert len({tuple(values) for values in probabilities.values()}) == 11
    assert records["xlmr+ase"]["training"]["members"][0]["seeds"] == records["xlmr"]["training"]["seeds"]
    assert records["xlmr"]["training"]["head_from"] == []
    for member in records["xlmr+tl+ase+lm"]["training"]["members"]:
        assert member["head_from"] == ["NOT", "OFF"]
        assert member.keys() >= {"english", "language_modelling"}
    cache_directory = tmp_path / "cache" / "stages"
    checkpoint_labels = [Checkpoint.find(path.parent).labels for path in cache_directory.rglob("*.safetensors")]
    assert sorted(checkpoint_labels) == [[], ["NOT", "OFF"], ["NOT", "OFF"]]

    request.getfixturevalue("no_training")
    status, output = run(wlvrit_2020, *arguments, "--submit", "labels.csv")
    assert (status, "0 to run" in output) == (0, True)
    # The demo submits its dev comments, so the labels must be the headline model's predictions.
    with (tmp_path / "out" / records["xlmr+tl+ase+lm"]["predictions"]).open() as file:
        expected = [f"{line['id']},{line['prediction']}" for line in csv.DictReader(file)]
    assert (tmp_path / "labels.csv").read_text().splitlines() == ["id,label", *expected]


@pytest.mark.slow
def test_collapsed_model_is_retried_and_reported_without_a_score(run, checkpoints, monkeypatch, tmp_path):
    seeds = []

    def record_seed(self, training, validation):
        seeds.append(self.seed)

    monkeypatch.setattr(WlvritClassifier, "_fit", record_seed)
    monkeypatch.setattr(WlvritClassifier, "get_summary", lambda self: {})
    monkeypatch.setattr(WlvritClassifier, "_predict_proba", lambda self, texts: np.tile([0.6, 0.4], (len(texts), 1)))
    arguments = ["--demo", "--models", "xlmr", "xlmr+ase", "--checkpoint", checkpoints["bert"], "--seeds", 1, 2]
    status, output = run(wlvrit_2020, *arguments, "--out", "out")
    assert status == 0
    records = read_rows(tmp_path / "out")
    assert [record["collapsed"] for record in records] == [True] * 4
    assert records[0]["training"]["seeds"] == seeds[:3]
    assert len(set(seeds)) == len(seeds) == 18
    output = output.partition("Results and predictions")[0]
    assert "xlmr seed 1, dev: collapsed to one class" in output
    # A collapsed model has the majority-class baseline's score, which only the note on that baseline may show.
    (baseline_note,) = [sentence for sentence in output.split(". ") if f"{records[0]['weighted_f1']:.3f}" in sentence]
    assert baseline_note.count(f"{records[0]['weighted_f1']:.3f}") == 1
    assert "majority class" in baseline_note
    assert "mean" not in output
    assert "collapsed: the model or one of" in output


@pytest.mark.slow
def test_member_stages_match_a_self_ensemble(checkpoints, learnable_sample, tmp_path):
    arguments = [*FAST_ARGUMENTS, "members=2", "--models", "xlmr+mse", "--checkpoint", checkpoints["bert"]]
    (entry,) = wlvrit_2020.plan_entries(command.parse_arguments(wlvrit_2020.EXPERIMENT, arguments), seed=3)
    runner = create_runner(tmp_path)
    dev_output = scoring.load_predictions(runner.run_stage(entry.stage).directory)["splits"]["dev"]

    directory = runner.run_stage(sort_topologically(entry.stage)[0]).directory
    train, dev = scoring.load_split(directory, "train"), scoring.load_split(directory, "dev")
    member = WlvritClassifier(checkpoints["bert"], entry.settings["fine_tuning"])
    ensemble = SelfEnsemble(member, "majority", 2, Selection(attempts=1), seed=3).fit(train.texts, train.labels)
    np.testing.assert_allclose(
        dev_output["probabilities"]["Offensive"], ensemble.predict_proba(dev.texts)[:, 1], atol=1e-5
    )
    assert dev_output["predictions"] == ensemble.predict(dev.texts).tolist()


def start_run(directory, checkpoint, *extra_arguments):
    script = ROOT / "experiments" / "wlvrit_2020.py"
    arguments = [
        *FAST_ARGUMENTS,
        "members=2",
        "--models",
        "xlmr",
        "xlmr+tl+ase+lm",
        "--checkpoint",
        checkpoint,
        *extra_arguments,
    ]
    return subprocess.Popen(
        [sys.executable, script, *arguments, "--out", directory / "out"],
        env={**os.environ, "OFFLANG_CACHE": str(directory / "cache")},
        stdout=subprocess.PIPE,
        text=True,
    )


def wait_until(condition, process):
    while not (result := condition()):
        assert process.poll() is None
        time.sleep(0.05)
    return result


def read_completed_stages(directory):
    return {path: json.loads(path.read_text()) for path in directory.glob("cache/stages/*[!l]/stage.json")}


@pytest.fixture(scope="module")
def serial_probabilities(checkpoints, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serial")
    process = start_run(directory, checkpoints["bert"], "--jobs", "1")
    process.communicate()
    assert process.returncode == 0
    return read_probabilities(directory / "out")


@pytest.mark.slow
def test_killed_run_resumes_to_the_serial_probabilities(serial_probabilities, checkpoints, tmp_path):
    process = start_run(tmp_path, checkpoints["bert"])
    wait_until(
        lambda: len(read_completed_stages(tmp_path)) >= 3 and list(tmp_path.glob("cache/stages/*.partial")), process
    )
    process.kill()
    process.communicate()
    completed_stages = read_completed_stages(tmp_path)
    assert len(completed_stages) < 6

    assert f"Stages: {len(completed_stages)} cached" in start_run(tmp_path, checkpoints["bert"]).communicate()[0]
    assert completed_stages.items() <= read_completed_stages(tmp_path).items()
    assert_probabilities_close(tmp_path / "out", serial_probabilities)


@pytest.mark.slow
def test_two_jobs_match_the_serial_probabilities(serial_probabilities, checkpoints, tmp_path):
    start_run(tmp_path, checkpoints["bert"], "--jobs", "2").communicate()
    assert_probabilities_close(tmp_path / "out", serial_probabilities)


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, on loopback. Nothing restarts a worker that dies."""
    import distributed

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address=None) as scheduler:
        address = scheduler.scheduler_address
        worker_command = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            address,
            "--no-nanny",
            "--no-dashboard",
            "--nthreads",
            "1",
        ]
        workers = [subprocess.Popen([*worker_command, "--host", "127.0.0.1"], cwd=tmp_path) for _ in range(2)]
        try:
            with distributed.Client(address) as client:
                client.wait_for_workers(2, timeout=120)
                yield address, client
        finally:
            for process in workers:
                process.kill()
                process.wait()


@pytest.mark.slow
@pytest.mark.parametrize("kill_worker", [False, True])
def test_cluster_matches_the_serial_probabilities_even_if_a_worker_dies(
    serial_probabilities, checkpoints, cluster, tmp_path, kill_worker
):
    address, client = cluster
    pids = client.run(os.getpid)
    process = start_run(tmp_path, checkpoints["bert"], "--scheduler", address)
    wait_until(lambda: len(list(tmp_path.glob("cache/stages/*.partial"))) == 2, process)
    if kill_worker:
        os.kill(next(iter(pids.values())), signal.SIGKILL)
    process.communicate()
    assert process.returncode == 0
    assert len(client.nthreads()) == (1 if kill_worker else 2)
    assert_probabilities_close(tmp_path / "out", serial_probabilities)
