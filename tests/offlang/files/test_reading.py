import csv
import io
import json
import re

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from common.errors import InputError
from offlang.files.labelled import read_labelled_rows
from offlang.files.table import FileOptions
from tests.offlang.files.support import read_examples, read_texts

TEXTS = ["NA", "null", "123", "", "😀", "முட்டாள் நீ", "one, two; three", 'he said "no"', "two\nlines", "a\tb c"]
ROWS = [[f"{index:03}", text, "OFF" if index % 2 else "NOT"] for index, text in enumerate(TEXTS)]
EXPECTED_EXAMPLES = [(text, label) for _, text, label in ROWS]
HEADER = ["id", "text", "label"]


def format_delimited(rows, **writer_options):
    buffer = io.StringIO()
    csv.writer(buffer, **writer_options).writerows(rows)
    return buffer.getvalue()


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


LAYOUTS = {
    "clean": [HEADER, *ROWS],
    "no header": ROWS,
    "no header, label first": [row[::-1] for row in ROWS],
    "title": [["Comments"], [], HEADER, *ROWS],
    "padded title": [["Comments of March, 2026", "", ""], ["Saved by:", "A", ""], HEADER, *ROWS],
    "empty rows": [[], HEADER, ["", "", ""], *ROWS[:4], [], *ROWS[4:], ["", " ", ""]],
    "empty columns": [[*row, "", ""] for row in (HEADER, *ROWS)],
    "some empty columns": [HEADER, *([*row, ""] for row in ROWS[:3]), *ROWS[3:]],
    "mixed-case column names": [[" ID", "TEXT ", "Label"], *ROWS],
    "unrecognized column names": [["Nr.", "கருத்து", "Urteil"], *ROWS],
    "title and unrecognized column names": [["Kommentare"], ["Nr.", "Kommentar", "Urteil"], *ROWS],
    "unnamed index column": [["", *HEADER], *([index, *row] for index, row in enumerate(ROWS))],
}


@pytest.mark.parametrize("name", ["comments.csv", "comments.tsv", "comments.txt"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_delimited_normalizes_table_layouts(write_file, layout, delimiter, name):
    path = write_file(format_delimited(LAYOUTS[layout], delimiter=delimiter), name)
    assert read_examples(path) == EXPECTED_EXAMPLES
    assert read_texts(path) == TEXTS


@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_xlsx_normalizes_table_layouts(tmp_path, layout):
    assert read_examples(write_workbook(tmp_path / "comments.xlsx", first=LAYOUTS[layout])) == EXPECTED_EXAMPLES


@pytest.mark.parametrize("writer_options", [{"lineterminator": "\n"}, {"quoting": csv.QUOTE_ALL}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_csv_accepts_line_terminators_quoting_and_bom(write_file, writer_options, encoding):
    path = write_file(format_delimited([HEADER, *ROWS], **writer_options).encode(encoding))
    assert read_examples(path, encoding=encoding.removesuffix("-sig")) == EXPECTED_EXAMPLES


def test_read_jsonl_and_parquet_convert_scalars_to_strings(write_file, tmp_path):
    records = [{"text": 123, "label": True}, {"text": None, "label": False}, {"label": True}]
    for name in ("comments.jsonl", "comments.txt"):
        path = write_file("\n\n".join(map(json.dumps, records)), name)
        assert read_examples(path) == [("123", "True"), ("", "False"), ("", "True")]
    pd.DataFrame({"text": ["NA", None], "label": [1, 0]}).to_parquet(tmp_path / "comments.parquet")
    assert read_examples(tmp_path / "comments.parquet") == [("NA", "1"), ("", "0")]


@pytest.mark.parametrize(
    "lines",
    [
        ["text", "", '"open', "a, b", " x\u2028y "],
        ["hello, world"],
        ["no, thanks", "no, thanks", "yes, please", "no, never"],
        ["nice, comment", "well, fine"],
        ["{not json", "a\tb", "c"],
    ],
)
def test_read_plain_text_yields_one_comment_per_line(write_file, lines):
    assert read_texts(write_file("\r\n".join(lines) + "\r\n", "comments.txt")) == lines


def test_read_csv_accepts_single_column(write_file):
    assert read_texts(write_file('text\n"a, b"\nc\n')) == ["a, b", "c"]
    assert read_texts(write_file("Comment\na, b\nc, d\ne\n")) == ["a, b", "c, d", "e"]


def test_read_tsv_keeps_rows_after_unclosed_quote(write_file):
    path = write_file('text\tlabel\n"open\tOFF\nfine\tNOT\n"so" he said\tNOT\n')
    assert read_examples(path) == [('"open', "OFF"), ("fine", "NOT"), ('"so" he said', "NOT")]


@pytest.mark.parametrize(
    ("content", "expected_quoted", "expected_literal"),
    [
        ('text\tlabel\n"open\tOFF\nclosed"\tNOT\n', ["open\tOFF\nclosed"], ['"open', 'closed"']),
        ('text,label\n"open,OFF\nclosed",NOT\n', ["open,OFF\nclosed"], ['"open', 'closed"']),
        ('text\tlabel\n"said"\tOFF\nplain\tNOT\n', ["said", "plain"], ['"said"', "plain"]),
    ],
)
def test_read_delimited_requires_quoting_option_when_ambiguous(write_file, content, expected_quoted, expected_literal):
    with pytest.raises(InputError, match=r"line 2: .*--quoting"):
        read_texts(write_file(content))
    assert read_texts(write_file(content), quoting="on") == expected_quoted
    assert read_texts(write_file(content), quoting="off") == expected_literal


def test_read_labelled_rows_validates_entire_file_before_first_row(write_file):
    path = write_file("text\tlabel\n" + "fine\tNOT\n" * 5000 + '"open\tOFF\nclosed"\tNOT\n')
    with pytest.raises(InputError, match=r"line 5002: .*--quoting"):
        next(read_labelled_rows(path, FileOptions()))


@pytest.mark.parametrize(
    ("content", "message", "option"),
    [
        ("text,a,b\nx,OFF,1\ny,OFF,1\nz,NOT,0\nw,NOT,0\n", "--label-column: 2 'a', 3 'b'", {"label_column": 2}),
        ("title,tweet,body,label\na,b,c,OFF\n", "--text-column: 2 'tweet', 3 'body'", {"text_column": "BODY"}),
        ("a b;c,OFF\nd e;f,OFF\ng h;i,OFF\n", "--delimiter", {"delimiter": ","}),
        ("a b,OFF\nc d,NOT\n", "--no-header", {"header": False, "text_column": 1}),
        ("text,label\ngrün,OFF\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("text,label\nhi,OFF\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
    ],
)
def test_ambiguous_file_error_names_resolving_option(write_file, content, message, option):
    with pytest.raises(InputError, match=message):
        read_examples(write_file(content))
    assert read_examples(write_file(content), **option)[0][1] == "OFF"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", " \n,,\n", "is empty"),
        ("a.csv", "text,label\n", "a header and no rows"),
        ("a.csv", "text,label\na,OFF\nb, c,NOT\n", "line 3: expected 2 columns, found 3"),
        ("a.csv", "text,label\na,OFF\nb\n", "line 3: expected 2 columns, found 1"),
        ("a.csv", "text,label\na,OFF\nb, \n", "line 3: the label is missing.*--skip-unlabelled"),
        ("a.csv", "id,text\n1,a\n2,b\n", "has no labels"),
        ("a.csv", 'id,text\n1,"so" he said\n2,b\n3,"a, b"\n', "line 2: a quoted cell"),
        ("a.csv", "text,label\n" + "x" * 1_000_001 + ",OFF\n", "line 2: a comment may have 1,000,000"),
        ("a.csv", "x" * 10_000_001, "line 1: the line exceeds the limit"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "line 2: expected one JSON object per line"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "line 1: column 'text' must contain text, found list"),
        ("a.xlsx", b"PK\x03\x04 truncated", "is corrupt"),
        ("a.parquet", b"PAR1 truncated", "is corrupt"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_names_cause(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_examples(write_file(content, name))


def test_read_labelled_rows_uses_classes_to_select_column_and_spelling(write_file):
    path = write_file("text,a,b\nx,hof ,HATE\ny,HOF,HATE\nz,NOT,NONE\nw,not,NONE\n")
    rows = read_labelled_rows(path, FileOptions(), classes=["HOF", "NOT"])
    assert [row.label for row in rows] == ["HOF", "HOF", "NOT", "NOT"]


def test_read_xlsx_requires_sheet_option_for_multiple_sheets(tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", Notes=[["Read me"]], March=[HEADER, *ROWS])
    with pytest.raises(InputError, match="--sheet: 'Notes', 'March'"):
        read_examples(path)
    assert read_examples(path, sheet="march") == read_examples(path, sheet="3") == EXPECTED_EXAMPLES


def test_read_xlsx_returns_uncached_formulas_as_text(tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", first=[["text"], ["a"], ["=1+1"], ["b"], ["=)"]])
    assert read_texts(path) == ["a", "=1+1", "b", "=)"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.text(st.sampled_from('a\t,;"\n\r \u2028ம\u200d😀')), min_size=1, max_size=6),
    st.sampled_from("\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_read_delimited_round_trips_csv_writer_output_or_requires_quoting(write_file, cells, delimiter, quoting):
    path = write_file(
        format_delimited([["text", "label"], *([cell, "OFF"] for cell in cells)], delimiter=delimiter, quoting=quoting)
    )
    try:
        assert read_texts(path) == cells
    except InputError as error:
        assert "Add --quoting on" in str(error)
        assert read_texts(path, quoting="on") == cells


@settings(derandomize=True, deadline=None, database=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text(st.sampled_from('a,;" ')), min_size=1, max_size=6))
def test_read_unquoted_tsv_never_merges_rows(write_file, cells):
    path = write_file("text\tlabel\n" + "".join(f"{cell}\tOFF\n" for cell in cells))
    assert read_texts(path, quoting="off") == cells
    try:
        assert [text.replace('"', "") for text in read_texts(path)] == [cell.replace('"', "") for cell in cells]
    except InputError as error:
        assert "Add --quoting on" in str(error)


@pytest.mark.parametrize(
    ("name", "options", "row_count"),
    [
        ("hasoc2019/german_dataset.tsv", {"label_column": "task_1"}, 3819),
        ("hasoc2019/hasoc2019_hi_test_gold_2919.tsv", {"label_column": "task_1"}, 1318),
        ("dravidian2020/ml-Hasoc-offensive-train.csv", {}, 3200),
        ("olid/olid-training-v1.0.tsv", {"label_column": "subtask_a"}, 13240),
        ("germeval2018/germeval2018.training.txt", {"label_column": 2}, 5009),
        ("hatecheck/test_suite_cases.csv", {}, 3728),
    ],
)
def test_read_public_datasets_returns_all_rows(real_data, name, options, row_count):
    examples = read_examples(real_data / name, **options)
    assert (len(examples), len({label.strip() for _, label in examples})) == (row_count, 2)


@pytest.mark.parametrize("header", ["Comment", "Kommentar"])
def test_title_detection_keeps_rows_with_sparse_second_column(write_file, tmp_path, header):
    rows = [[header, ""], ["you idiot", ""], ["go away", "check this"], ["good morning", ""], ["what a day", "ok"]]
    for path in (
        write_file(format_delimited(rows)),
        write_workbook(tmp_path / "book.xlsx", first=[[cell or None for cell in row] for row in rows]),
    ):
        assert read_texts(path, header=True, text_column=1) == [row[0] for row in rows[1:]]


def test_read_csv_rejects_rows_merged_by_unescaped_quotes(write_file):
    with pytest.raises(InputError, match=r"line 2: .*separate rows.*--quoting on"):
        read_texts(write_file('id,text\n1,"he said\n2,second\n3,6 feet 2"\n4,"fourth, yes"\n'))
    assert read_texts(write_file('id,text\n1,"Hello\nwell, fine"\n2,"a, b"\n')) == ["Hello\nwell, fine", "a, b"]


def test_rename_option_maps_labels(write_file):
    path = write_file("text,label\na,x \nb,\nc,HOF\n")
    assert [label for _, label in read_examples(path, rename={"X": "OFF", "": "NOT"})] == ["OFF", "NOT", "HOF"]


def test_read_csv_accepts_fully_quoted_file_with_comma_in_every_comment(write_file):
    rows = [[index, f"well, remark {index}", "OFF"] for index in range(6)]
    path = write_file(format_delimited([HEADER, *rows], quoting=csv.QUOTE_ALL))
    assert read_texts(path) == [row[1] for row in rows]


@pytest.mark.parametrize("name", ["comments.csv", "comments.txt"])
@pytest.mark.parametrize("header", [["id", "text"], ["post_id", "text"], ["post_id", "post_text"]])
def test_read_delimited_detects_pipe(write_file, header, name):
    texts = ["well, fine", "a|b c", "no, never", "good day", "yes, please"]
    assert read_texts(write_file(format_delimited([header, *enumerate(texts)], delimiter="|"), name)) == texts


def test_pipes_inside_comments_are_not_delimiters(write_file):
    texts = ["news | sport", "so sad :|", "a|b c"]
    assert read_texts(write_file("\n".join(["text", *texts]))) == texts
    assert read_texts(write_file("\n".join(texts), "comments.txt")) == texts
    assert read_texts(write_file(format_delimited([["id", "text"], *enumerate(texts)]))) == texts


@pytest.mark.parametrize("delimiter", "^~:")
def test_rare_delimiter_error_names_option(write_file, delimiter):
    path = write_file(format_delimited([HEADER, *ROWS[:3]], delimiter=delimiter))
    with pytest.raises(InputError, match=f"Add --delimiter '?{re.escape(delimiter)}"):
        read_texts(path)
    assert read_texts(path, delimiter=delimiter) == TEXTS[:3]
