import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.data.tables import TableFormat, read_table
from common.errors import InputError


def read_cells(content, **format_options):
    return read_table(content, "table.tsv", TableFormat(**format_options)).to_numpy().tolist()


def test_read_table_keeps_every_cell_as_a_string():
    assert read_cells(b"id\ttext\n007\tNA\n2\tnull\n3\t123\n4\t\n") == [
        ["007", "NA"],
        ["2", "null"],
        ["3", "123"],
        ["4", ""],
    ]


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbfid\ttext\n1\thi\n", b"id\ttext\r\n1\thi\r\n", b"id\ttext\r1\thi", b"\nid \ttext\n\t\n1\thi\n\n"],
)
def test_read_table_accepts_a_bom_any_line_ending_and_blank_rows(content):
    assert read_table(content, "table.tsv", TableFormat()).to_dict("list") == {"id": ["1"], "text": ["hi"]}


def test_read_table_keeps_quotes_when_quoting_is_off():
    content = b'"no" he said\tOTHER\n'
    assert read_cells(content, quoted=False, columns=("text", "label")) == [['"no" he said', "OTHER"]]


def test_read_table_accepts_a_cell_above_the_default_csv_limit():
    assert read_cells(b"text\n" + b"a" * 200_000) == [["a" * 200_000]]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"id\ttext\n1\thi\n2\n", "line 3: expected 2 cells"),
        (b'id\ttext\n1\t"open\n2\thi\n', "line 2: a quoted cell is not closed"),
        ("id\ttext\n1\tgrün\n".encode("latin-1"), "not UTF-8"),
        (b"id\ttext\n", "no rows"),
        (b"text\ttext\na\tb\n", "duplicate column names"),
    ],
)
def test_read_table_rejects_a_malformed_table(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_cells(content)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.text(st.sampled_from('a\t,"\n\r \u2028മ\u200d😀')), min_size=1), st.sampled_from("\t,"))
def test_read_table_round_trips_csv_writer_output(texts, delimiter):
    rows = [[str(index), text] for index, text in enumerate(texts)]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([["id", "text"], *rows])
    assert read_cells(buffer.getvalue().encode(), delimiter=delimiter) == rows
