import numpy as np
import pytest

from brums.settings import NetworkTraining
from brums.vector_files import read_vec_file, write_vec_file
from common.data.comments import Comments
from common.errors import InputError
from experiments.stages.scoring import fit_and_predict_fold, load_predictions, save_splits
from experiments.stages.vectors import prepare_file_vectors
from tests.support import WORDS, create_toy_task, write_toy_vectors


def build_comments(texts, labels):
    return Comments([str(index) for index in range(len(texts))], texts, labels)


@pytest.fixture
def vec_path(tmp_path):
    """`moron` and `superb` have the vectors of training words, and `outlier` would distort any statistic."""
    path = write_toy_vectors(tmp_path / "all.vec")
    vectors = read_vec_file(path, WORDS)
    write_vec_file(
        path, {"outlier": np.full(12, 1e3), **vectors, "moron": vectors["idiot"], "superb": vectors["lovely"]}
    )
    return path


def run_vectors_stage(directory, vec_path, test_texts):
    for name in ("data", "vectors", "predictions"):
        (directory / name).mkdir(parents=True)
    splits = {
        "train": build_comments(*create_toy_task(64)),
        "holdout": build_comments(["lovely", "superb", "absent"], ["kind"] * 3),
        "test": build_comments(test_texts, ["rude"] * len(test_texts)),
    }
    save_splits(directory / "data", splits)
    prepare_file_vectors(directory / "vectors", directory / "data", vec_path)
    return directory / "vectors" / "vectors.vec"


def test_prepare_file_vectors_keeps_only_the_words_of_the_splits(tmp_path, vec_path):
    path = run_vectors_stage(tmp_path, vec_path, ["Moron!"])
    expected_words = set(WORDS) - {"buy", "cheap"} | {"moron", "superb"}
    assert {line.split()[0] for line in path.read_text().splitlines()[1:]} == expected_words


def test_prepare_file_vectors_rejects_a_file_with_only_evaluation_words(tmp_path):
    with pytest.raises(InputError, match="none of the training words"):
        run_vectors_stage(tmp_path, write_toy_vectors(tmp_path / "other.vec", ["moron"]), ["moron"])


@pytest.mark.slow
def test_evaluation_words_are_looked_up_and_do_not_influence_training(tmp_path, vec_path):
    options = {"settings": NetworkTraining(learning_rate=0.01, batch_size=16, epochs=2)}
    probabilities = []
    for last_text in ("film", "outlier"):
        directory = tmp_path / last_text
        run_vectors_stage(directory, vec_path, ["idiot", "moron", last_text])
        paths = (directory / name for name in ("predictions", "data", "vectors"))
        fit_and_predict_fold(*paths, "lstm-attention", options, 0, ["holdout", "test"], fold_index=0, fold_count=2)
        splits = load_predictions(directory / "predictions")["splits"]
        probabilities.append(
            [*splits["holdout"]["probabilities"]["rude"], *splits["test"]["probabilities"]["rude"][:2]]
        )
    lovely, superb, _, idiot, moron = probabilities[0]
    assert (superb, moron) == pytest.approx((lovely, idiot), abs=1e-6)
    assert abs(idiot - lovely) > 1e-3
    assert probabilities[1] == pytest.approx(probabilities[0], abs=1e-5)
