import pytest

from common.errors import InputError
from tests.offlang.files.support import format_jsonl, read_examples, read_texts

TEXTS = [f"a long remark about {word}" for word in ("rain", "tea", "buses", "work", "cats", "music")]
NON_TEXT_CELLS = {
    "counts": ["0", "3", "12", "7", "1", "250"],
    "abbreviated counts": ["1.2K", "3", "N/A", "15K", "", "4 comments"],
    "empty": [""] * 6,
    "empty lists": ["[]"] * 6,
    "Booleans": ["True", "False"] * 3,
    "URLs": [f"https://example.com/{letter}" for letter in "abcdef"],
}


def format_csv(**columns):
    return "".join(",".join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("cell_type", NON_TEXT_CELLS)
def test_recognized_name_without_text_is_never_the_text_column(write_file, cell_type):
    columns = {"id": list("123456"), "comments": NON_TEXT_CELLS[cell_type], "label": ["a", "b"] * 3}
    for name in ("content", "text"):
        assert read_texts(write_file(format_csv(**columns, **{name: TEXTS}))) == TEXTS
    for other_columns in ({}, {"title": TEXTS}):
        with pytest.raises(InputError, match=r"'comments' does not hold text.*--text-column"):
            read_texts(write_file(format_csv(**columns, **other_columns)))


def test_sparse_notes_named_comments_are_ambiguous(write_file):
    path = write_file(format_csv(id=list("123456"), post=TEXTS, comments=["check this", *[""] * 5]))
    with pytest.raises(InputError, match="--text-column: 3 'comments', 2 'post'"):
        read_texts(path)


def test_table_without_text_requires_text_column(write_file):
    path = write_file(format_csv(id=list("123456"), likes=NON_TEXT_CELLS["counts"]))
    with pytest.raises(InputError, match=r"no column holds text.*--text-column"):
        read_texts(path)
    assert read_texts(path, text_column="likes") == NON_TEXT_CELLS["counts"]


def test_text_name_takes_precedence_over_platform_name(write_file):
    assert read_texts(write_file(format_csv(content=TEXTS[::-1], text=TEXTS))) == TEXTS


def test_nested_name_is_ambiguous_beside_top_level_prose(write_file):
    path = write_file(format_jsonl({"post": text, "parent": {"text": "quoted"}} for text in TEXTS), "a.jsonl")
    with pytest.raises(InputError, match=r"--text-column: 'parent\.text', 1 'post'"):
        read_texts(path)


def test_label_threshold_prefers_numeric_column(write_file):
    path = write_file(format_csv(text=TEXTS, split=["a", "b"] * 3, toxicity=[f"0.{digit}" for digit in "234567"]))
    assert [label for _, label in read_examples(path, label_threshold=0.5)] == list("000111")


def test_nested_fields_do_not_override_top_level_label_column(write_file):
    records = [{"text": text, "verdict": "ab"[index % 2], "meta": {"lang": "en"}} for index, text in enumerate(TEXTS)]
    assert read_examples(write_file(format_jsonl(records), "a.jsonl"))[1] == (TEXTS[1], "b")
    with pytest.raises(InputError, match=r"--label-column: 'spans\.label', 2 'verdict'"):
        read_examples(write_file(format_jsonl({**record, "spans": [{"label": "X"}]} for record in records), "a.jsonl"))


def test_empty_column_named_text_is_read_with_warning(write_file, caplog):
    assert read_texts(write_file("id,text\n1,\n2,\n")) == ["", ""]
    assert "'text' is mostly empty or numeric" in caplog.text


def test_label_column_beside_numbers_is_not_inferred_as_text(write_file):
    with pytest.raises(InputError, match="--text-column"):
        read_texts(write_file("11,OFF\n12,NOT\n13,OFF\n14,NOT\n15,NOT\n"))


@pytest.mark.parametrize(
    ("columns", "expected_name"),
    [
        ({"post_subject": [f"Re: {text} again" for text in TEXTS], "post_text": TEXTS}, "post_text"),
        ({"comment": ["checked by Ann", *[""] * 5], "content": TEXTS}, "content"),
        ({"comments": ["checked by Ann", *[""] * 5], "post": TEXTS}, "post"),
        ({"mod_comment": [text * 3 for text in TEXTS], "post": TEXTS}, "post"),
        ({"Betreff": [text[7:] for text in TEXTS], "Beitrag": TEXTS}, "Beitrag"),
    ],
)
def test_ambiguity_error_suggests_likeliest_text_column(write_file, columns, expected_name):
    with pytest.raises(InputError, match=rf"add --text-column {expected_name}\.$"):
        read_texts(write_file(format_csv(id=list("123456"), **columns)))
