import json

import pytest

from common.errors import InputError
from offlang.files.labelled import read_labelled_rows
from offlang.files.table import FileOptions
from tests.offlang.files.support import format_jsonl, read_examples


@pytest.fixture
def read_labels(write_file):
    def read_cells(cells, skip_unlabelled=False, classes=(), **options):
        records = ({"text": "a remark", "label": cell, "Comments": []} for cell in cells)
        path = write_file(format_jsonl(records), "a.jsonl")
        return [row.label for row in read_labelled_rows(path, FileOptions(**options), skip_unlabelled, classes)]

    return read_cells


def test_list_with_one_distinct_label_is_that_label(read_labels):
    cells = [["toxic"], ["clean", "Clean"], "['toxic']", '["clean"]', {"choices": ["toxic"]}, [1], "[removed]"]
    assert read_labels(cells) == ["toxic", "clean", "toxic", "clean", "toxic", "1", "[removed]"]


@pytest.mark.parametrize("cell", [[], [""], [None], "[]"])
def test_empty_list_is_missing_label(read_labels, cell):
    assert read_labels([["toxic"], cell], skip_unlabelled=True) == ["toxic"]
    assert read_labels([["toxic"], cell], rename={"": "clean"}) == ["toxic", "clean"]
    with pytest.raises(InputError, match="line 2: the label is missing"):
        read_labels([["toxic"], cell])


@pytest.mark.parametrize(("cell", "message"), [(["a", "b"], "one label"), ([[0, 4, "a"]], "list of labels")])
def test_several_labels_and_spans_are_refused(read_labels, cell, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_labels([["a"], cell], skip_unlabelled=True)


def test_read_label_studio_export_uses_annotations(write_file):
    def create_task(text, *labels):
        annotations = [{"result": [{"type": "choices", "value": {"choices": [label]}}]} for label in labels]
        predictions = [{"result": [{"value": {"choices": ["guess"]}}]}]
        return {"id": 1, "annotations": annotations, "predictions": predictions, "data": {"text": text}}

    tasks = [create_task("nice walk", "clean"), create_task("go away", "toxic", "toxic"), create_task("not done")]
    path = write_file(json.dumps(tasks), "project.json")
    assert read_examples(path, drop_label="") == [("nice walk", "clean"), ("go away", "toxic")]


def test_drop_label_removes_and_counts_rows(read_labels, caplog):
    assert read_labels([1, -1, 0, -1.0, ["Spam", 1]], drop_label=[-1, "spam", "typo"]) == ["1", "0"]
    assert [record.args for record in caplog.records if record.levelname == "WARNING"] == [
        ("-1", "2"),
        ("spam", "1"),
        ("typo", "0"),
    ]
    assert read_labels([1, -1, 0], classes=[0, 1], drop_label=-1) == [1, 0]


def test_label_threshold_is_inclusive_and_applies_after_dropping(read_labels):
    assert read_labels([0, 0.49, 0.5, "0,75", -1, 3], label_threshold=0.5, drop_label=-1) == list("00111")
    assert read_labels([0.2, 0.8], label_threshold=0.5, rename={1: "rude", 0: "kind"}) == ["kind", "rude"]
    with pytest.raises(InputError, match="line 2: --label-threshold requires numbers"):
        read_labels([0.2, "unsure"], label_threshold=0.5)


@pytest.mark.parametrize("classes", [["NOT", "OFF"], ["not", "hateful"], [0, 1], [False, True]])
def test_label_threshold_maps_to_model_classes(read_labels, classes):
    assert read_labels([0.2, 0.8], classes=sorted(classes), label_threshold=0.5) == classes


@pytest.mark.parametrize("options", [{}, {"classes": ["0", "1"]}, {"classes": ["0", "1"], "skip_unlabelled": True}])
@pytest.mark.parametrize("scores", [[0.25], [0.333, 0.667] * 10])
def test_scores_without_threshold_are_refused(read_labels, scores, options):
    with pytest.raises(InputError, match=r"line 21: column 'label' holds scores.*--label-threshold 0\.5"):
        read_labels([0.0, 1.0] * 10 + scores, **options)


def test_single_frequent_fraction_remains_a_class(read_labels, caplog):
    assert read_labels([0, 0.5, 1] * 5) == ["0", "0.5", "1"] * 5
    assert "--label-threshold" in caplog.text


@pytest.mark.parametrize(
    "options", [{"label_column": ["a", "b"]}, {"label_threshold": float("nan")}, {"label_threshold": "high"}]
)
def test_file_options_reject_invalid_values(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        FileOptions(**options)


SCORED_CSV = "id,text,score\n1,mean,0.9\n" + "".join(f"{index},a kind remark,0.2\n" for index in range(2, 8))


@pytest.mark.parametrize("rows", [[",Total,2.1"], ["Total:,,2.1", "Average,,0.3"], [",Gesamt,2.1"], [",,2.1"]])
def test_label_threshold_excludes_summary_rows(write_file, caplog, rows):
    examples = read_examples(write_file(SCORED_CSV + "\n".join(rows)), label_threshold=0.5)
    assert examples == [("mean", "1"), *[("a kind remark", "0")] * 6]
    assert "line 9: the row is excluded as a summary of column 'score'" in caplog.text


@pytest.mark.parametrize("row", ["8,total idiot,0.9", "8,you are a fool,2.1", "Total,go away,0.9"])
def test_label_threshold_keeps_ordinary_last_row(write_file, row):
    assert read_examples(write_file(SCORED_CSV + row), label_threshold=0.5)[7:] == [(row.split(",")[1], "1")]
