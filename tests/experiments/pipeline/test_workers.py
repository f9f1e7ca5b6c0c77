import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace

import psutil
import pytest

from common import progress
from common.errors import DivergedError, InputError
from experiments.pipeline import workers
from experiments.pipeline.local_workers import LocalWorkers, build_worker_environment
from experiments.pipeline.resources import Resources
from experiments.pipeline.schedule import Allocation, Schedule
from experiments.pipeline.stage import Cost, Stage, sort_topologically
from tests.experiments.pipeline import stage_functions
from tests.experiments.pipeline.stage_functions import wait_until
from tests.support import ROOT, create_runner


def create_stage(name, function=None, settings=None, **inputs):
    function, settings = (function, settings or {}) if function else (stage_functions.write_pid, {"name": name})
    return Stage(name, function, settings, inputs, estimate_cost=lambda data_directory: Cost(1))


def run_on_workers(cache_directory, stages, thread_counts=None, track_progress=lambda name: nullcontext()):
    """Run `stages` on two cores, and return them in the order of completion, with their results."""
    long_stages = [stage for stage in sort_topologically(*stages) if stage.estimate_cost]
    allocations = {stage: Allocation((thread_counts or {}).get(stage, 1), 0, 1) for stage in long_stages}
    runner = create_runner(cache_directory)
    with closing(LocalWorkers(Schedule(allocations, 2, Resources(2, 0), 0), track_progress)) as pool:
        return list(runner.run_stages(stages, pool)), runner.results


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_long_stages_run_on_workers_which_are_reused_at_the_same_thread_count(tmp_path):
    first = create_stage("first")
    left, right = create_stage("left", source=first), create_stage("right", source=first)
    joined = Stage("joined", stage_functions.write_pid, {"name": "joined"}, {"left": left, "right": right})
    two_threads = create_stage("two_threads", source=joined)
    order, results = run_on_workers(tmp_path, [two_threads, joined, first], {two_threads: 2})
    assert order == [first, joined, two_threads]
    pids = {stage.name: int((result.directory / "pid").read_text()) for stage, result in results.items()}
    assert pids.pop("joined") == os.getpid()
    assert pids.pop("first") == pids["left"]
    assert len({os.getpid(), *pids.values()}) == 4
    assert not any(map(is_running, pids.values()))


def test_local_workers_start_a_ready_stage_while_an_earlier_one_still_runs(tmp_path):
    marker = str(tmp_path / "marker")
    blocked = create_stage("blocked", stage_functions.exchange_markers, {"wait_path": marker})
    first = create_stage("first")
    second = create_stage("second", stage_functions.exchange_markers, {"create_path": marker}, source=first)
    order, _ = run_on_workers(tmp_path, [blocked, first, second])
    assert (order[0], set(order[1:])) == (first, {blocked, second})


def test_progress_and_log_messages_reach_the_parent(tmp_path, caplog):
    events = []

    @contextmanager
    def track_progress(name):
        with progress.use_listener(lambda fraction: events.append((name, fraction))):
            yield

    caplog.set_level(logging.INFO, "offlang")
    run_on_workers(tmp_path, [create_stage("member", stage_functions.report_progress)], track_progress=track_progress)
    assert events == [("member", 0.25), ("member", 1)]
    assert caplog.record_tuples == [("offlang", logging.INFO, "member: attempt 2 of 3")]


@pytest.mark.parametrize(
    ("mode", "error_type", "message"),
    [
        ("kill", OSError, "worker process for fold 1 was terminated by signal 9 .*fewer --jobs"),
        ("exit", OSError, "worker process for fold 1 exited with status 3"),
        ("diverge", DivergedError, "(?s)^Training diverged.*In the worker process.*stage_functions.py"),
        ("unpicklable", RuntimeError, "^LocalError: cannot be pickled"),
    ],
)
def test_worker_failure_is_raised_in_the_parent(tmp_path, mode, error_type, message):
    with pytest.raises(error_type, match=message):
        run_on_workers(tmp_path, [create_stage("fold 1", stage_functions.simulate_failure, {"mode": mode})])


PARENT_PROGRAM = """
import pathlib, signal, sys
from tests.experiments.pipeline.test_workers import create_stage, run_on_workers, stage_functions
signal.signal(signal.SIGINT, signal.default_int_handler)
cache_directory = pathlib.Path(sys.argv[1])
settings = [{"pid_path": str(cache_directory / f"{flag}.pids"), "interruptible": flag} for flag in (True, False)]
stages = [create_stage("blocked", stage_functions.block_with_child, item) for item in settings]
try:
    run_on_workers(cache_directory, stages)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send_signal", "signal_number", "expected_status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -signal.SIGKILL)],
)
def test_no_process_outlives_an_interrupted_or_killed_parent(tmp_path, send_signal, signal_number, expected_status):
    def read_pids():
        pids = [int(pid) for path in tmp_path.glob("*.pids") for pid in path.read_text().split()]
        return pids if len(pids) == 4 else None

    command = [sys.executable, "-c", PARENT_PROGRAM, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, process_group=0) as parent:
        try:
            pids = wait_until(read_pids)
        finally:
            send_signal(parent.pid, signal_number)
        assert (parent.communicate(timeout=120)[1], parent.returncode) == ("", expected_status)
    wait_until(lambda: not any(map(is_running, pids)))


def test_thread_limits_replace_higher_values_and_keep_lower_ones(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "64")
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "0")
    monkeypatch.delenv("PJRT_NPROC", raising=False)
    environment = build_worker_environment(4)
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "PJRT_NPROC")
    assert [environment[name] for name in names] == ["2", "4", "4", "4"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads thread names from /proc")
def test_libraries_in_a_worker_respect_its_thread_count(tmp_path):
    stage = create_stage("threads", stage_functions.write_thread_counts)
    _, results = run_on_workers(tmp_path, [stage])
    counts = json.loads((results[stage].directory / "counts.json").read_text())
    assert counts == {"blas": 1, "joblib": 1, "xla": 1, "tensorflow_inter_op": 1}


@pytest.mark.parametrize(
    ("modify_job", "message"),
    [
        (lambda job: replace(job, cache_directory=job.cache_directory / "elsewhere"), "all machines share"),
        (lambda job: replace(job, packages=("brums",)), "same offlang"),
        (lambda job: replace(job, stage=replace(job.stage, get_fingerprint=lambda: "bfloat16")), "precision"),
    ],
)
def test_run_job_rejects_a_worker_with_a_different_environment(tmp_path, modify_job, message):
    stage, cache = create_stage("any"), create_runner(tmp_path).cache
    job = workers.Job(stage, {}, cache.compute_key(stage, {}), cache.directory, cache.packages)
    with pytest.raises(InputError, match=message):
        workers.run_job(modify_job(job))
    assert not list(tmp_path.rglob("stage.json"))
    assert (workers.run_job(job).directory / "pid").read_text() == str(os.getpid())


@pytest.mark.slow
def test_cluster_starts_a_ready_stage_while_an_earlier_one_still_runs(tmp_path):
    import distributed

    marker = str(tmp_path / "marker")
    blocked = create_stage("blocked", stage_functions.exchange_markers, {"wait_path": marker})
    first = create_stage("first")
    second = create_stage("second", stage_functions.exchange_markers, {"create_path": marker}, source=first)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, workers.connect_cluster(cluster.scheduler_address) as pool:
        order = list(create_runner(tmp_path).run_stages([blocked, first, second], pool))
    assert (order[0], set(order[1:])) == (first, {blocked, second})
