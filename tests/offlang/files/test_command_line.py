import json
import re
import shlex

import pytest

import offlang
from offlang.commands import main
from tests.offlang.files.support import format_jsonl
from tests.support import create_toy_task, read_csv

TEXTS, TOY_LABELS = create_toy_task(60)
LABELS = [str(int(label == "rude")) for label in TOY_LABELS]
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
CSV = "text,label\n" + "".join(f"{text},{label}\n" for text, label in zip(TEXTS, LABELS, strict=True))
# An option that a message suggests in full: a flag, or an option with one shell word.
SUGGESTION_PATTERN = re.compile(
    r"--skip-unlabelled|--(?:no-)?header|(?:(?<=add )|(?<=Add )|(?<=with )|(?<=as in )|(?<=or )|(?<=one: ))"
    r"--[a-z-]+[ =](?!and )(?:'[^']*'|\"'\"|[^\s'])+?(?=[.,]?(?:\s|$))"
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained") / "model"
    offlang.train(TEXTS, LABELS, out=directory)
    return str(directory)


@pytest.fixture
def run_command(model_directory, tmp_path, capsys):
    def run_main(command, path, *options):
        model_arguments = [] if command == "train" else [model_directory]
        output_name = {"train": "model", "predict": "out.csv", "audit": "report"}.get(command)
        output_arguments = ["--out", str(tmp_path / output_name)] if output_name else []
        exit_status = main([command, *model_arguments, str(path), *options, *output_arguments])
        return exit_status, capsys.readouterr()

    return run_main


def append_rows(label):
    return CSV + "".join(f"unclear remark {word},{label}\n" for word in "abcde")


FAILING_INPUTS = {
    **{
        f"unknown label {label[:10]}": ("evaluate", append_rows(label), 3)
        for label in ("-1", "-x", "--json", "-h", "not sure", "it's", "a=b", "$HOME", "x" * 60)
    },
    "missing label": ("train", append_rows(""), 2),
    "scores in training": ("train", CSV + "unclear remark,0.4\n", 1),
    "scores in evaluation": ("evaluate", CSV + "unclear remark,0.4\n", 1),
    "several labels": ("train", format_jsonl([*RECORDS, {"text": "both", "label": ["1", "0"]}]), 1),
    "count column": ("predict", "-post,comments,id\nnice walk,1,1\ngo away,2,2\n", 1),
    "duplicate names": ("predict", "id,text,text\n1,nice walk,go away\n", 1),
    "two arrays": ("predict", json.dumps({"-a": RECORDS, "test set": RECORDS, "message": "all is well"}), 3),
    "ragged rows": ("predict", "id,text\n1,a\n2,b,c\n", 1),
    "cp1252": ("predict", "id,text\n1,grün\n".encode("cp1252"), 1),
    **{
        encoding: ("predict", CSV.replace(",", "\t").encode(encoding), 1)
        for encoding in ("utf-16", "utf-32", "utf-16-le", "utf-16-be")
    },
}


@pytest.mark.parametrize("name", FAILING_INPUTS)
def test_every_suggested_option_parses_and_resolves_error(run_command, write_file, name):
    command, content, expected_suggestion_count = FAILING_INPUTS[name]
    path = write_file(content, "input")
    exit_status, output = run_command(command, path)
    suggestions = SUGGESTION_PATTERN.findall(output.err.partition("Stopped:")[2])
    assert (exit_status, len(suggestions)) == (1, expected_suggestion_count), output.err
    for suggestion in suggestions:
        assert run_command(command, path, *shlex.split(suggestion))[0] == 0, suggestion


@pytest.mark.parametrize("options", [["--drop-label", "-1", "-x"], ["--rename", "-1=0", "-x=0"]])
def test_label_options_accept_leading_hyphen(run_command, write_file, options):
    path = write_file(CSV + "unclear remark,-1\nanother remark,-x\n")
    expected_row_count = 60 if options[0] == "--drop-label" else 62
    description = json.loads(run_command("train", path, *options, "--json")[1].out)
    assert (description["labels"], description["rows"]) == (["0", "1"], expected_row_count)
    assert json.loads(run_command("evaluate", path, *options, "--json")[1].out)["n"] == expected_row_count


def test_label_threshold_and_drop_label_work_in_every_operation(run_command, write_file, model_directory):
    path = write_file(append_rows("-1").replace(",1\n", ",0.8\n").replace(",0\n", ",0.1\n"))
    for command in ("train", "evaluate", "audit"):
        exit_status, output = run_command(command, path, "--label-threshold", "0.5", "--drop-label", "-1")
        assert exit_status == 0
        assert f"'1' ({LABELS.count('1')} rows)" in output.err
    options = {"label_threshold": 0.5, "drop_label": [-1]}
    assert offlang.train(path, **options).description_["rows"] == 60
    assert offlang.evaluate(model_directory, path, **options)["per_class"]["1"]["n"] == LABELS.count("1")


@pytest.mark.parametrize("option", ["--label-column", "--text-column"])
def test_repeated_column_option_is_usage_error(run_command, write_file, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        run_command("train", write_file(CSV), option, "a", option, "b")
    assert f"{option}: only one column is supported. Received: 'a' and 'b'" in capsys.readouterr().err


def test_predict_scores_nested_field_and_keeps_input_columns(run_command, write_file, tmp_path):
    path = write_file(format_jsonl({"id": 1, "snippet": {"textDisplay": text}} for text in TEXTS), "a.jsonl")
    assert run_command("predict", path, "--text-column", "snippet.textDisplay")[0] == 0
    _, *rows = read_csv(tmp_path / "out.csv")
    assert [(json.loads(row[1])["textDisplay"], row[2]) for row in rows] == list(zip(TEXTS, LABELS, strict=True))


@pytest.mark.parametrize("command", ["predict", "evaluate", "train"])
def test_missing_text_is_reported_once(run_command, write_file, command):
    other_records = [
        {"selftext": "my first post", "label": "0"},
        {"text": None, "meta": {"title": "a b"}, "label": "0"},
    ]
    path = write_file(format_jsonl([*RECORDS, *other_records, {"text": "", "label": "0"}]), "a.jsonl")
    exit_status, output = run_command(command, path)
    message = " ".join(output.err.split())
    assert exit_status == 0
    assert message.count("line 61: the text field 'text' is missing or null") == 1
    assert "Such rows: 2 of 63. They have text in 'selftext', 'meta.title'," in message
