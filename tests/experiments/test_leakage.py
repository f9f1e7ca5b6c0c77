"""No fitted parameter may depend on the evaluation splits."""

import json
import re
from dataclasses import replace

import fasttext
import pytest

from brums.cleaning import tokenize
from common.data.comments import Comments
from experiments import brums_2019, wlvrit_2020
from experiments.pipeline import command
from experiments.pipeline.stage import sort_topologically
from experiments.stages.scoring import load_predictions
from tests.support import create_runner


def plan_demo(experiment, *arguments):
    return experiment.plan_entries(command.parse_arguments(experiment.EXPERIMENT, ["--demo", *arguments]), seed=0)


@pytest.mark.slow
def test_corpus_vectors_contain_only_the_training_vocabulary(tmp_path):
    (entry,) = plan_demo(brums_2019, "--models", "cnn-2d")
    runner = create_runner(tmp_path)
    data, vectors = (runner.run_stage(stage).directory for stage in sort_topologically(entry.stage)[:2])
    train, holdout, test = (Comments.load(data / f"{split}.json") for split in ("train", "holdout", "test"))
    assert sorted(train.ids + holdout.ids + test.ids) == [f"de-{index:03}" for index in range(1, 121)]
    words = {word for text in train.texts for word in tokenize(text)}
    assert set(fasttext.load_model(str(vectors / "vectors.bin")).words) == words | {"</s>"}


@pytest.mark.parametrize(
    ("experiment", "arguments"),
    [
        pytest.param(brums_2019, ["--models", "cnn-2d"], marks=pytest.mark.slow),
        pytest.param(brums_2019, ["--models", "bert"], marks=pytest.mark.slow),
        (wlvrit_2020, ["--models", "svm", "--no-lemmatise"]),
        pytest.param(wlvrit_2020, ["--models", "mbert+lm", "--set", "epochs=2", "attempts=1"], marks=pytest.mark.slow),
    ],
)
def test_training_is_independent_of_the_evaluation_splits(tmp_path, checkpoints, experiment, arguments):
    (entry,) = plan_demo(experiment, *arguments, "--checkpoint", checkpoints["bert"])
    runner = create_runner(tmp_path)
    before = load_predictions(runner.run_stage(entry.stage).directory)

    sources = [
        stage for stage in sort_topologically(entry.stage) if not stage.cacheable or stage.name.endswith("vectors")
    ]
    data = runner.run_stage(sources[0])
    for split in entry.settings["splits"]:
        comments = Comments.load(data.directory / f"{split}.json")
        perturbed_texts = [text[::-1] + " zzz" for text in comments.texts[1:]]
        Comments(comments.ids, comments.texts[:1] + perturbed_texts, comments.labels[::-1]).save(
            data.directory / f"{split}.json"
        )
    # The vectors are reused, since fastText is not deterministic. The test above covers them.
    runner.results = {source: replace(runner.run_stage(source), digest="altered") for source in sources}
    after = load_predictions(runner.run_stage(entry.stage).directory)
    assert not any(result.from_cache for result in runner.results.values())

    def extract_numbers(predictions):
        """Return the thresholds, best epochs and learning curves."""
        return [float(match) for match in re.findall(r"(?<=[ \[])\d[\d.e-]*", json.dumps(predictions["training"]))]

    assert extract_numbers(after) == pytest.approx(extract_numbers(before), abs=1e-5)
    for split in entry.settings["splits"]:
        original, perturbed = (
            next(iter(output["splits"][split]["probabilities"].values())) for output in (before, after)
        )
        assert perturbed[0] == pytest.approx(original[0], abs=1e-5)
        assert perturbed[1:] != original[1:]
