import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from experiments.pipeline import provenance
from experiments.pipeline.stage import Stage
from tests.support import ROOT, create_runner


def write_text(output_directory, text, source=None, sleep_seconds=0):
    (output_directory / "text").write_text(((source / "text").read_text() if source else "") + text)
    time.sleep(sleep_seconds)


@pytest.fixture
def cache_directory(tmp_path):
    (tmp_path / "stages").mkdir()
    return tmp_path / "stages"


@pytest.fixture
def run_stage(cache_directory):
    """Run a stage with a new runner, and return its text and the names of the stages that executed."""

    def run_with_new_runner(stage, **options):
        executed_names = []

        @contextmanager
        def record_stage(name):
            executed_names.append(name)
            yield

        runner = create_runner(cache_directory, track_progress=record_stage, **options)
        runner.load_cached_results([stage])
        return (runner.run_stage(stage).directory / "text").read_text(), executed_names

    return run_with_new_runner


SOURCE_STAGE = Stage("source", write_text, {"text": "a"}, cacheable=False)
CACHED_STAGE = Stage("cached", write_text, {"text": "b"}, {"source": SOURCE_STAGE})


def test_cacheable_stage_executes_once_and_uncacheable_stage_every_time(run_stage):
    assert run_stage(CACHED_STAGE) == ("ab", ["source", "cached"])
    assert run_stage(CACHED_STAGE) == ("ab", ["source"])


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"settings": {"text": "c"}}, "ac"),
        ({"inputs": {"source": replace(SOURCE_STAGE, settings={"text": "z"})}}, "zb"),
        ({"get_fingerprint": lambda: "another checkpoint"}, "ab"),
    ],
)
def test_changed_settings_input_or_fingerprint_invalidates_the_cache(run_stage, changes, expected_text):
    run_stage(CACHED_STAGE)
    assert run_stage(replace(CACHED_STAGE, **changes)) == (expected_text, ["source", "cached"])


def test_changed_package_source_invalidates_the_cache(run_stage, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "_ROOT", tmp_path)
    monkeypatch.setattr(provenance, "get_commit", lambda: None)
    for name in ("common/text.py", "wlvrit/baselines.py", "brums/networks.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("units = 80")
    run_stage(CACHED_STAGE)
    run_stage(CACHED_STAGE, packages=("wlvrit",))
    (tmp_path / "brums/networks.py").write_text("units = 90")
    assert run_stage(CACHED_STAGE)[1] == ["source", "cached"]
    assert run_stage(CACHED_STAGE, packages=("wlvrit",))[1] == ["source"]


def test_software_key_rejects_a_module_that_does_not_exist():
    assert provenance.find_source_files("common.text") == [ROOT.resolve() / "common" / "text.py"]
    with pytest.raises(ModuleNotFoundError, match="renamed"):
        provenance.compute_software_key(["common", "common.renamed"])


@pytest.mark.parametrize("corrupt_file", ["text", "stage.json"])
def test_corrupt_cached_result_is_recomputed(run_stage, cache_directory, corrupt_file):
    run_stage(CACHED_STAGE)
    (record_path,) = cache_directory.rglob("stage.json")
    next(record_path.parent.rglob(corrupt_file)).write_text("")
    assert run_stage(CACHED_STAGE) == ("ab", ["source", "cached"])


def test_full_disk_leaves_no_partial_result(run_stage, cache_directory):
    def raise_disk_full(output_directory):
        write_text(output_directory, "partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        run_stage(Stage("full", raise_disk_full))
    assert not [path for path in cache_directory.iterdir() if path.is_dir()]


def write_unless_killed(output_directory, marker, source):
    write_text(output_directory, "b", source)
    if os.path.exists(marker):
        os.kill(os.getpid(), signal.SIGKILL)
    write_text(output_directory, "bc", source)


def create_killable_stage(marker):
    return Stage(
        "last", write_unless_killed, {"marker": str(marker)}, {"source": replace(SOURCE_STAGE, cacheable=True)}
    )


KILLED_PROGRAM = """
import pathlib, sys
from tests.experiments.pipeline.test_stages import create_killable_stage, create_runner
cache_directory, marker = map(pathlib.Path, sys.argv[1:])
create_runner(cache_directory).run_stage(create_killable_stage(marker))
"""


def test_killed_run_resumes_from_the_last_completed_stage(run_stage, cache_directory, tmp_path):
    marker = tmp_path / "kill"
    marker.touch()
    assert (
        subprocess.run([sys.executable, "-c", KILLED_PROGRAM, cache_directory, marker], cwd=ROOT).returncode
        == -signal.SIGKILL
    )
    marker.unlink()
    assert run_stage(create_killable_stage(marker)) == ("abc", ["last"])
    assert not list(cache_directory.glob("*.partial"))


def write_and_count(output_directory, counter_path):
    with open(counter_path, "a") as file:
        file.write("x")
    write_text(output_directory, "a", sleep_seconds=0.3)


def test_concurrent_runs_with_one_cache_execute_a_stage_once(run_stage, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(run_stage, [Stage("slow", write_and_count, {"counter_path": str(tmp_path / "counter")})] * 2)
    assert [text for text, _ in results] == ["a", "a"]
    assert (tmp_path / "counter").read_text() == "x"
