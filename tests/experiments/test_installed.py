"""The installed package, and the demo on real checkpoints."""

import os
import shutil
import subprocess
import sys

import pytest

from experiments.reporting.results import read_rows
from tests.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.real_checkpoint]
PACKAGES = ("common", "brums", "wlvrit", "offlang", "experiments")


def list_package_files(directory):
    paths = (path for package in PACKAGES for path in (directory / package).rglob("*"))
    return {
        path.relative_to(directory) for path in paths if path.suffix in (".py", ".tsv", ".csv", ".json", ".html", ".js")
    }


@pytest.fixture(params=["wheel", "git"])
def install_directory(request, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    )
    if request.param == "wheel":
        subprocess.run([sys.executable, "-m", "build", source], check=True)
        (requirement,) = source.glob("dist/*.whl")
    else:
        for git_arguments in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-mx"],
        ):
            subprocess.run(["git", *git_arguments], cwd=source, check=True)
        requirement = f"git+{source.as_uri()}"
    target = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, requirement], check=True)
    return target


def test_installed_package_runs_both_experiments_from_another_directory(install_directory, checkpoints, tmp_path):
    assert list_package_files(install_directory) == list_package_files(ROOT)
    commands = {
        "offlang-brums": ["--models", "cnn-2d"],
        "offlang-wlvrit": [
            "--no-lemmatise",
            "--models",
            "svm",
            "xlmr+tl+lm",
            "--checkpoint",
            checkpoints["xlm-roberta"],
        ],
    }
    for name, arguments in commands.items():
        process = subprocess.run(
            [install_directory / "bin" / name, "--demo", "--out", "out", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(install_directory)},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr
        assert "Recorded:" in process.stdout
    assert len(read_rows(tmp_path / "out")) == 4
    sample = install_directory / "experiments" / "sample" / "hi.tsv"
    for arguments in (["train", sample, "--out", "model"], ["audit", "model", sample, "--out", "audit"]):
        environment = {**os.environ, "PYTHONPATH": str(install_directory)}
        subprocess.run([install_directory / "bin" / "offlang", *arguments], cwd=tmp_path, env=environment, check=True)
    assert "Recall under perturbation" in (tmp_path / "audit" / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("script", "arguments", "expected_model_count"), [("brums_2019", [], 7), ("wlvrit_2020", ["--no-lemmatise"], 19)]
)
def test_full_demo_writes_only_progress_to_stderr(tmp_path, script, arguments, expected_model_count):
    command = [sys.executable, ROOT / "experiments" / f"{script}.py", "--demo", "--out", tmp_path, *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert [line for line in process.stderr.splitlines() if not line.endswith(" left")] == []
    assert len({record["model"] for record in read_rows(tmp_path)}) == expected_model_count
