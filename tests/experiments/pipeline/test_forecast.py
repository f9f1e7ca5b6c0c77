"""Estimates against times measured on the reference core, and the default of --jobs. Nothing here is timed."""

from types import SimpleNamespace

import pytest

from common.training import devices
from experiments import brums_2019, wlvrit_2020
from experiments.pipeline import command, estimates, forecast, speed
from experiments.pipeline.local_workers import LocalWorkers
from experiments.pipeline.resources import Resources
from experiments.pipeline.stage import sort_topologically
from experiments.reporting.results import read_rows
from tests.support import create_runner


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """Two reference cores, 20 GB and encoders of the real sizes, with `tokens_per_text` tokens in every text."""
    machine = SimpleNamespace(slowdown=1, gpu_names=[], resources=Resources(2, 20e9), tokens_per_text=12)

    def find_checkpoint(name):
        hidden_size, block_count = (1024, 24) if "large" in name else (768, 12)
        vocab_size = 250_002 if "xlm" in name else 119_547
        return SimpleNamespace(
            config=SimpleNamespace(hidden_size=hidden_size, intermediate_size=4 * hidden_size, vocab_size=vocab_size),
            resolve_block_count=lambda layers: layers or block_count,
            tokenize=lambda texts, max_length: [range(machine.tokens_per_text)] * len(texts),
        )

    monkeypatch.setattr(estimates, "Checkpoint", SimpleNamespace(find=find_checkpoint))
    monkeypatch.setattr(speed, "measure_slowdown", lambda: machine.slowdown)
    monkeypatch.setattr(speed, "measure_matmul_flops", lambda _: speed.REFERENCE_FLOAT32_FLOPS / machine.slowdown)
    monkeypatch.setattr(devices, "get_gpu_names", lambda: machine.gpu_names)
    monkeypatch.setattr(forecast, "detect_resources", lambda: machine.resources)
    return machine


@pytest.fixture
def create_forecast(tmp_path):
    def create_for_arguments(experiment, arguments, data_dir=None):
        options = command.parse_arguments(experiment.EXPERIMENT, arguments.split())
        options.data_dir = data_dir
        entries, runner = experiment.plan_entries(options, 0), create_runner(tmp_path)
        runner.load_cached_results(
            [stage for stage in sort_topologically(*(entry.stage for entry in entries)) if not stage.inputs]
        )
        return forecast.create_forecast(entries, runner, options)

    return create_for_arguments


def assert_within_factor(result, measured_seconds, factor=1.5):
    estimated_seconds = {stage.name: seconds for stage, seconds in result.stage_seconds.items()}
    for name, seconds in measured_seconds.items():
        assert seconds / factor <= estimated_seconds[name] <= seconds * factor, name


def test_demo_estimates_match_the_measured_single_thread_times(machine, create_forecast):
    machine.resources = Resources(1, 20e9)
    brums_seconds = {"de word vectors": 7.1, "demo-de gru-capsule, fold 1 of 2": 8.9, "demo-de bert": 66.0}
    assert_within_factor(create_forecast(brums_2019, "--demo --set layers=12"), brums_seconds)
    wlvrit_seconds = {
        "demo-ml random-forest": 3.0,
        "demo-en xlmr": 15.3,
        "demo-ml xlmr+tl+lm, language modelling": 22.0,
        "demo-ml xlmr+tl+lm, member 1": 10.4,
    }
    assert_within_factor(create_forecast(wlvrit_2020, "--demo"), wlvrit_seconds)


def test_german_estimates_match_the_measured_single_thread_times(machine, create_forecast, real_data):
    machine.resources, machine.tokens_per_text = Resources(1, 20e9), 43
    arguments = "--lang de --set epochs=1 skip_gram.epochs=6 skip_gram.min_tokens=0"
    result = create_forecast(brums_2019, arguments, real_data)
    measured_seconds = {"de word vectors": 17.5, "hasoc2019-de gru-capsule, fold 1 of 5": 12.1}
    assert_within_factor(result, {**measured_seconds, "hasoc2019-de bert": 27 + 96 * 9.6})


def test_forecast_doubles_on_a_machine_at_half_the_speed(machine, create_forecast):
    reference_seconds = create_forecast(brums_2019, "--demo").total_seconds
    machine.slowdown = 2
    assert create_forecast(brums_2019, "--demo").total_seconds == pytest.approx(2 * reference_seconds)


@pytest.mark.parametrize(("size", "expected_job_count"), [("base", 3), ("paper", 1)])
def test_forecast_schedules_fewer_jobs_for_a_large_encoder(
    machine, create_forecast, real_data, size, expected_job_count
):
    machine.resources, machine.tokens_per_text = Resources(6, 15e9), 23
    result = create_forecast(wlvrit_2020, f"--models xlmr+ase --size {size}", real_data)
    assert result.schedule.job_count == expected_job_count


@pytest.mark.parametrize(
    ("arguments", "gpu_names", "expected_job_count"),
    [("", [], 2), ("--jobs 1", [], 1), ("--scheduler address", [], 1), ("", ["L4"], 1), ("--jobs 3", ["L4"], 3)],
)
def test_forecast_job_count_follows_the_options_and_the_device(
    machine, create_forecast, arguments, gpu_names, expected_job_count
):
    machine.gpu_names = gpu_names
    assert create_forecast(brums_2019, f"--demo {arguments}").schedule.job_count == expected_job_count


def test_gpu_forecast_counts_compilation_once_and_a_constant_time_per_step(machine, create_forecast):
    machine.gpu_names = ["L4"]
    one_epoch, many_epochs = (
        create_forecast(brums_2019, f"--demo --models bert --set epochs={count}") for count in (1, 101)
    )
    assert one_epoch.schedule.seconds - sum(one_epoch.stage_seconds.values()) == pytest.approx(
        estimates.GPU_COMPILE_SECONDS
    )
    assert many_epochs.total_seconds - one_epoch.total_seconds == pytest.approx(100 * 9 * estimates.GPU_STEP_SECONDS)


@pytest.mark.slow
def test_default_run_uses_workers_and_matches_the_serial_predictions(run, toy_vectors, monkeypatch, tmp_path):
    submitted_names, submit_job = [], LocalWorkers.submit_job

    def record_job(self, stage, job):
        submitted_names.append(stage.name)
        submit_job(self, stage, job)

    monkeypatch.setattr(LocalWorkers, "submit_job", record_job)
    monkeypatch.setattr(estimates, "KERAS_IMPORT_SECONDS", 0)
    arguments = ["--demo", "--lang", "en", "--models", "cnn-2d", "--vectors", toy_vectors, "--set", "epochs=1"]
    assert "s on 1 thread" in run(brums_2019, *arguments, "--dry-run")[1]
    status, output = run(brums_2019, *arguments, "--out", "parallel")
    assert (status, "on this machine, up to 2 at a time." in output) == (0, True)
    monkeypatch.setenv("OFFLANG_CACHE", str(tmp_path / "serial-cache"))
    assert "on this machine, one at a time." in run(brums_2019, *arguments, "--jobs", 1, "--out", "serial")[1]
    assert submitted_names == ["demo-en cnn-2d, fold 1 of 2", "demo-en cnn-2d, fold 2 of 2"]
    parallel, serial = ([row["confusion"] for row in read_rows(tmp_path / name)] for name in ("parallel", "serial"))
    assert (len(parallel), parallel) == (2, serial)
