from dataclasses import replace

import pytest

from common.estimators.classifier import TextClassifier
from experiments import data
from wlvrit import wordnet


@pytest.fixture(autouse=True)
def _single_core(monkeypatch):
    """Make the default run serial: a worker process would not see what a test has patched."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an experiment in an empty directory, and return its exit status and its output joined into one line."""
    monkeypatch.chdir(tmp_path)

    def run_main(experiment, *arguments):
        status = experiment.main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return status, " ".join((captured.out + captured.err).split())

    return run_main


@pytest.fixture
def without_wordnet(monkeypatch, server):
    monkeypatch.setattr(wordnet, "_is_loaded", lambda: False)
    monkeypatch.setattr(wordnet, "_find_corpus", lambda data_dir: None)
    monkeypatch.setattr(wordnet, "WORDNET", replace(wordnet.WORDNET, url=f"{server.url}/wordnet.zip"))


@pytest.fixture
def sample_as_real_data(monkeypatch):
    """Load the bundled sample in place of each data set. Five evaluation examples are also in train."""

    def load_dataset(name, data_dir, splits=(), task="a"):
        sample = data.load_sample("en" if name == "olid" else name[-2:])
        if name == "olid":
            sample = replace(sample, labels=[label.replace("HOF", "OFF") for label in sample.labels])
        return {"train": sample.take(range(90)), **dict.fromkeys(["dev", "test"], sample.take(range(85, 120)))}

    monkeypatch.setattr(data, "load_dataset", load_dataset)


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(TextClassifier, "fit", lambda *args, **kwargs: pytest.fail("training started"))
