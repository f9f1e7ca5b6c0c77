import numpy as np
import pytest

from brums.classifier import NetworkClassifier
from brums.cleaning import tokenize
from common.data.comments import Comments
from common.estimators.decision import Decision
from common.estimators.ensemble import Ensemble
from experiments import brums_2019
from experiments.data import load_sample
from experiments.pipeline import command
from experiments.stages.scoring import load_predictions
from tests.support import create_runner, write_toy_vectors


@pytest.mark.slow
def test_fold_stages_match_a_decision_over_an_ensemble(tmp_path):
    words = sorted({word for text in load_sample("de").texts for word in tokenize(text)})
    vectors_path = write_toy_vectors(tmp_path / "de.vec", words)
    arguments = ["--demo", "--models", "cnn-2d", "--vectors", str(vectors_path), "--set", "epochs=3"]
    (entry,) = brums_2019.plan_entries(command.parse_arguments(brums_2019.EXPERIMENT, arguments), seed=3)
    runner = create_runner(tmp_path)
    stage_output = load_predictions(runner.run_stage(entry.stage).directory)

    data, vectors = (runner.run_stage(source).directory for source in entry.stage.inputs["fold_0"].inputs.values())
    train, test = Comments.load(data / "train.json"), Comments.load(data / "test.json")
    network = NetworkClassifier("cnn-2d", str(vectors / "vectors.vec"), **entry.settings["options"])
    classifier = Decision(Ensemble(network, entry.settings["folds"], seed=3), "HOF").fit(train.texts, train.labels)
    test_output = stage_output["splits"]["test"]
    np.testing.assert_allclose(
        test_output["probabilities"]["HOF"], classifier.predict_proba(test.texts)[:, 0], atol=1e-5
    )
    assert stage_output["training"]["threshold"] == pytest.approx(classifier.threshold_.value, abs=1e-5)
    assert test_output["predictions"] == classifier.predict(test.texts).tolist()
