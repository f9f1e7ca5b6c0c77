import json

import pytest

from brums.settings import FINE_TUNING
from common.errors import InputError
from common.metrics import score_predictions
from experiments.reporting import results

SPLIT_OUTPUTS = {
    "ids": ["7", "8"],
    "predictions": ["NOT", "HOF"],
    "probabilities": {"HOF": [0.25, 1], "NOT": [0.75, 0]},
}


def create_record(**overrides):
    identity = {
        "dataset": "toy",
        "task": "a",
        "model": "svm",
        "split": "dev",
        "seed": 0,
        "setup": {"vectors": "corpus"},
    }
    return {**identity, **score_predictions(["NOT", "NOT"], ["NOT", "HOF"], ["NOT", "HOF"]), **overrides}


def test_confusion_matrix_rows_are_true_classes():
    assert create_record()["confusion"] == [[1, 1], [0, 0]]


def test_save_row_replaces_only_the_record_with_the_same_identity(tmp_path):
    results.prepare_output_directory(tmp_path)
    for record in (
        create_record(),
        create_record(model="bert"),
        create_record(seed=1),
        create_record(setup={"vectors": "wiki"}),
        create_record(n=3),
    ):
        results.save_row(tmp_path, record, SPLIT_OUTPUTS)
    records = results.read_rows(tmp_path)
    assert [record["n"] for record in records] == [3, 2, 2, 2]
    assert len({record["predictions"] for record in records}) == 4
    predictions_csv = (tmp_path / records[0]["predictions"]).read_text()
    assert predictions_csv == "id,prediction,score_NOT,score_HOF\n7,NOT,0.75,0.25\n8,HOF,0,1\n"


def test_save_row_updates_the_record_to_equal_the_stored_one(tmp_path):
    results.prepare_output_directory(tmp_path)
    saved_record = create_record(settings={"options": {"settings": FINE_TUNING}})
    results.save_row(tmp_path, saved_record, SPLIT_OUTPUTS)
    assert results.read_rows(tmp_path) == [saved_record]
    assert results.get_epoch_count(saved_record) == FINE_TUNING.epochs


@pytest.mark.parametrize(
    "content",
    ["{", "[]", '{"mine": 1}', '{"format_version": 1, "rows": [{}]}', json.dumps({"format_version": 2, "rows": []})],
)
def test_prepare_output_directory_rejects_and_preserves_an_invalid_results_file(tmp_path, content):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match="another --out"):
        results.prepare_output_directory(tmp_path)
    assert (tmp_path / "results.json").read_text() == content
