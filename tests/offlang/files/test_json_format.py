import io
import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from common.errors import InputError
from offlang.files.json_scanner import JsonScanner
from offlang.files.reading import open_table
from offlang.files.table import FileOptions
from tests.offlang.files.support import format_jsonl, read_examples, read_texts

TEXTS = ["what a nice walk", 'go away, "fool"', "cut emoji \ud83d", "two\nlines here"]
LABELS = ["clean", "toxic", "clean", "toxic"]
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
YOUTUBE_ITEMS = [
    {"etag": "aB-c", "snippet": {"topLevelComment": {"snippet": {"textDisplay": f"<b>{text}", "textOriginal": text}}}}
    for text in TEXTS
]
DISCORD_MESSAGES = [
    {"id": "1", "content": text, "author": {"name": f"Ann {text}"}, "referenced_message": {"content": "quoted one"}}
    for text in TEXTS
]
REDDIT_LISTING = {"kind": "Listing", "data": {"children": [{"kind": "t1", "data": {"body": text}} for text in TEXTS]}}
EXPORTS = {
    "array": RECORDS,
    "strings": TEXTS,
    "wrapper": {"status": "all is well", "errors": [], "data": RECORDS, "users": [{"name": "Ann"}]},
    "wrapped strings": {"comments": TEXTS},
    "wrapper, unrecognized name": {"rows": [{"id": 1, "Beitrag": text} for text in TEXTS]},
    "YouTube": {"kind": "youtube#commentThreadListResponse", "pageInfo": {"total": 4}, "items": YOUTUBE_ITEMS},
    "YouTube pages": [{"nextPageToken": "aB", "items": YOUTUBE_ITEMS[start : start + 2]} for start in (0, 2)],
    "Discord API": DISCORD_MESSAGES,
    "Discord channel": {"guild": {"name": "Our guild"}, "messages": DISCORD_MESSAGES},
    "Reddit": REDDIT_LISTING,
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", ["export.json", "export"])
@pytest.mark.parametrize("export", EXPORTS)
def test_read_json_yields_one_row_per_comment(write_file, export, name, indent):
    assert read_texts(write_file(json.dumps(EXPORTS[export], indent=indent), name)) == TEXTS


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt", "a"])
def test_read_json_array_yields_labels(write_file, name):
    path = write_file("\ufeff" + json.dumps(RECORDS, indent=1).replace("\n", "\r\n"), name)
    assert read_examples(path) == list(zip(TEXTS, LABELS, strict=True))


def test_read_json_accepts_concatenated_values_and_single_object(write_file):
    assert read_texts(write_file("\n".join(json.dumps(record, indent=2) for record in RECORDS), "a")) == TEXTS
    assert read_texts(write_file(format_jsonl(EXPORTS["YouTube pages"]), "a.jsonl")) == TEXTS
    assert read_texts(write_file('{"text": "hi", "tags": [{"name": "x"}]}', "a")) == ["hi"]


@pytest.mark.parametrize("line", ["[deleted]", '["quote"] he said', "[1] see this", "{not json", "[1, 2] or so"])
def test_plain_text_with_brackets_is_not_json(write_file, line):
    assert read_texts(write_file(f"{line}\nsecond comment\n", "a.txt")) == [line, "second comment"]


def test_text_column_selects_nested_field(write_file):
    path = write_file(format_jsonl({"id": 1, "snippet": {"a.b": "x", "words": [text]}} for text in TEXTS), "a.jsonl")
    assert read_texts(path, text_column="snippet.words.0") == TEXTS
    assert read_texts(path, text_column="snippet.a.b") == ["x"] * 4
    with pytest.raises(InputError, match=r"no such column.*'snippet\.words'"):
        read_texts(path, text_column="snippet.word")


def test_text_column_finds_nested_field_after_sample(write_file):
    path = write_file(format_jsonl([*[{"id": 1, "post": None}] * 1500, {"post": {"words": "late"}}]), "a.jsonl")
    assert read_texts(path, text_column="post.words") == [""] * 1500 + ["late"]


def test_json_array_option_selects_among_arrays(write_file):
    path = write_file(json.dumps({"train": RECORDS[:3], "test": RECORDS[3:]}), "a.json")
    with pytest.raises(InputError, match="--json-array train, or --json-array test"):
        read_texts(path)
    assert read_texts(path, json_array="test") == TEXTS[3:]
    with pytest.raises(InputError, match="no array 'valid'"):
        read_texts(path, json_array="valid")


def test_nested_replies_are_reported_and_readable(write_file, caplog):
    path = write_file(json.dumps({"items": [{"text": "top", "replies": {"comments": RECORDS}}]}), "a.json")
    assert read_texts(path) == ["top"]
    assert "--json-array items.replies.comments" in caplog.text
    assert read_texts(path, json_array="items.replies.comments") == TEXTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": "b"}\n{"text": "c"}]', "line 4: invalid JSON"),
        ('[\n{"text": "a"},\n{"text":\n b}]', "line 4: invalid JSON"),
        ('{"data": [\n{"text": "a"},\n{"text": "b', "line 3: invalid JSON"),
        ('[\n{"text": "a"},\n', "line 3: invalid JSON at the end of the file"),
        ('[\n{"text": "a"},\n7]', "line 3: element 2 must be an object"),
        ('[\n{"text": "a"},\n{"text": ["b"]}]', "line 3: column 'text' must contain text"),
        ('[{"text": "a"}, {"text": ["b"]}]', "element 2: column 'text' must contain text"),
        ('[{"text": "' + "a" * 10_100_000 + '"}]', "line 1: a JSON value exceeds the limit"),
        ("[" * 100_000, "line 1: invalid JSON"),
        ('{"a":' * 100_000, "line 1: invalid JSON"),
        ('{"text": {"0": "a b", "1": "c d"}, "label": {"0": 1, "1": 0}}', 'orient="records"'),
        ('{"text": ["a b", "c d"], "label": [1, 0]}', 'orient="records"'),
        ("[]", "is empty"),
        ('["nice walk", "clean"]\n["go away", "toxic"]\n', "line 2: expected one JSON object per line"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_json_error_names_location(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_texts(write_file(content, "a.json"))


@pytest.mark.parametrize(("indent", "max_bytes"), [(0, 3_000_000), (None, 25_000_000)])
def test_read_json_streams_wrapped_array(write_file, indent, max_bytes):
    """The file has 30 MB. Without line breaks, detection reads its first line up to the length limit."""
    path = write_file(json.dumps({"data": [{"text": "word " * 200}] * 30_000}, indent=indent), "a.json")
    tracemalloc.start()
    with open_table(path, FileOptions()) as table:
        row_count = sum(1 for _ in table.iter_rows())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row_count == 30_000
    assert peak_bytes < max_bytes


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(JSON_VALUES, max_size=5), st.integers(1, 9), st.sampled_from([None, 1]))
def test_scanner_matches_json_loads_at_any_chunk_size(monkeypatch, values, chunk_size, indent):
    monkeypatch.setattr("offlang.files.json_scanner._CHUNK_CHARACTERS", chunk_size)
    document = json.dumps(values, indent=indent)
    scanner = JsonScanner("a.json", io.StringIO(document))
    assert [scanner.decode_value() for _ in scanner.iter_elements()] == values
    assert scanner.line_number == document.count("\n") + 1


RICH_TEXTS = [["you ", {"type": "bold", "text": "fool"}, "!"], [{"type": "italic", "text": "nice walk"}]]


@pytest.mark.parametrize("plain_texts", [[], ["good day"]])
def test_rich_text_is_joined(write_file, plain_texts):
    messages = [{"type": "message", "from": "Ann Lee", "text": text} for text in [*RICH_TEXTS, *plain_texts]]
    for document in (messages, {"name": "our chat", "messages": messages}, [{"post": row} for row in messages]):
        assert read_texts(write_file(json.dumps(document), "a.json")) == ["you fool!", "nice walk", *plain_texts]


def test_array_of_typed_comments_is_not_rich_text(write_file):
    path = write_file(json.dumps({"comments": [{"type": "reply", "text": text} for text in TEXTS]}), "a.json")
    assert read_texts(path) == TEXTS


@pytest.mark.parametrize("keys", [["a1", "a2", "a3", "a4"], ["ann", "bob", "eve", "joe"]])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_keyed_object_yields_one_row_per_entry(write_file, keys, is_wrapped):
    entries = dict(zip(keys, RECORDS, strict=True))
    path = write_file(json.dumps({"version": 1, "posts": entries} if is_wrapped else entries, indent=1), "a.json")
    assert read_examples(path) == read_examples(path, text_column="text") == list(zip(TEXTS, LABELS, strict=True))
    with open_table(path, FileOptions()) as table:
        assert table.columns == ["key", "text", "label"]
        assert [cells[0] for _, cells in table.iter_rows()] == keys


@pytest.mark.parametrize("entries", [TEXTS, [{"Beitrag": text} for text in TEXTS], DISCORD_MESSAGES])
def test_keyed_object_accepts_other_entry_layouts(write_file, entries):
    assert read_texts(write_file(json.dumps(dict(enumerate(entries))), "a.json")) == TEXTS


def test_keyed_object_keeps_existing_key_field_and_reports_replies(write_file, caplog):
    path = write_file(json.dumps({key: {"key": 7, "text": "top", "replies": RECORDS} for key in "ab"}), "a.json")
    with open_table(path, FileOptions()) as table:
        assert (table.columns[:2], table.sample_cells[0][:2]) == (["_key", "key"], ["a", 7])
    assert "--json-array '*.replies'" in caplog.text
    assert read_texts(path, json_array="*.replies") == TEXTS * 2


def test_several_keyed_objects_are_ambiguous(write_file):
    splits = {"train": {"a": RECORDS[0], "b": RECORDS[1]}, "test": {"c": RECORDS[2], "d": RECORDS[3]}}
    path = write_file(json.dumps(splits), "a.json")
    with pytest.raises(InputError, match=r"--json-array 'train\.\*', or --json-array 'test\.\*'"):
        read_texts(path)
    assert read_texts(path, json_array="test.*") == TEXTS[2:]
