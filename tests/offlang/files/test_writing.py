import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from common.errors import InputError
from offlang.files.reading import open_table
from offlang.files.table import FileOptions, ScoredTable
from offlang.files.writing import write_table
from tests.support import read_csv, write_csv

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@user hi", "\t=1", " =1"]
TEXTS = [*FORMULAS, "-1", "+1.5e3", "007", "முட்டாள்", "a\r\nb", "_x000D_", "#N/A", "<r>x</r>", " "]


def convert_file(input_path, output_path, raw=False):
    with open_table(input_path, FileOptions()) as table:
        rows = ([*cells, 0.25] for _, cells in table.iter_rows())
        write_table(output_path, output_path.suffix[1:], ScoredTable(table, {"score": float}, rows, raw))
    return output_path


@pytest.fixture
def input_path(tmp_path):
    return write_csv(tmp_path / "in.csv", [["id", "text"], *(["007", text] for text in TEXTS)])


@pytest.mark.parametrize("output_format", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
def test_write_table_round_trips_cells(input_path, output_format):
    output_path = convert_file(input_path, input_path.with_name(f"out.{output_format}"), raw=True)
    with open_table(output_path, FileOptions(quoting="on")) as table:
        assert table.columns == ["id", "text", "score"]
        assert table.sample == [["007", text, "0.25"] for text in TEXTS]


def test_write_csv_adds_bom_and_escapes_formulas(input_path):
    output_path = convert_file(input_path, input_path.with_name("out.csv"))
    assert output_path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row[1] for row in read_csv(output_path)[1:]] == [f"'{text}" if text in FORMULAS else text for text in TEXTS]


def test_write_xlsx_stores_strings_as_text_cells(input_path):
    sheet = openpyxl.load_workbook(convert_file(input_path, input_path.with_name("out.xlsx"))).active
    assert {tuple(cell.data_type for cell in row) for row in sheet.iter_rows(min_row=2)} == {("s", "s", "n")}
    assert sheet["B2"].value == "=1+1"


@pytest.mark.parametrize("text", ["x" * 32_768, "😀" * 16_384, "bell \a"], ids=["long", "wide", "control"])
def test_write_xlsx_rejects_unsupported_cell_with_line_number(tmp_path, text):
    input_path = write_csv(tmp_path / "in.csv", [["id", "text"], [1, "fine"], [2, text]])
    with pytest.raises(InputError, match=r"line 3: .*xlsx"):
        convert_file(input_path, tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == [input_path]


def test_write_jsonl_preserves_values_and_keys(tmp_path):
    records = [{"id": 2**70, "text": "unpaired \ud83d", "tags": {"a": [1, None]}}, {"text": None, "more": 1.5}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    lines = convert_file(tmp_path / "in.jsonl", tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert list(map(json.loads, lines)) == [{**record, "score": 0.25} for record in records]


def test_write_parquet_preserves_column_types(tmp_path):
    columns = {"text": ["a", None], "id": [2**62, None], "at": [datetime(2026, 1, 2), None], "tags": [[1], []]}
    columns |= {"price": [Decimal("1.50"), None], "kind": pyarrow.array(["x", "x"]).dictionary_encode()}
    parquet.write_table(pyarrow.table(columns), tmp_path / "in.parquet")
    output_table = parquet.read_table(convert_file(tmp_path / "in.parquet", tmp_path / "out.parquet"))
    assert output_table.drop_columns("score").equals(parquet.read_table(tmp_path / "in.parquet"))
    sheet = openpyxl.load_workbook(convert_file(tmp_path / "in.parquet", tmp_path / "out.xlsx")).active
    assert sheet["B2"].value == str(2**62)


def test_write_table_never_merges_duplicate_column_names(tmp_path):
    input_path = write_csv(tmp_path / "in.csv", [["id", "text", "note", "note"], [1, "hi", "a", "b"]])
    assert read_csv(convert_file(input_path, tmp_path / "out.csv"))[1] == ["1", "hi", "a", "b", "0.25"]
    with pytest.raises(InputError, match="2 columns named 'note'"):
        convert_file(input_path, tmp_path / "out.jsonl")


def test_write_parquet_keeps_mixed_numbers_numeric_unless_a_float_would_round_them(tmp_path):
    (tmp_path / "in.jsonl").write_text(
        f'{{"text": "a", "mixed": 1, "large": {2**53 + 1}, "id": {2**53 + 1}, "flag": true}}\n'
        '{"text": "b", "mixed": 2.5, "large": 2.5, "id": 1, "flag": 1}\n'
    )
    columns = parquet.read_table(convert_file(tmp_path / "in.jsonl", tmp_path / "out.parquet")).to_pydict()
    assert columns["mixed"] == [1.0, 2.5]
    assert columns["large"] == [str(2**53 + 1), "2.5"]
    assert columns["id"] == [2**53 + 1, 1]
    assert [type(cell) for cell in columns["flag"]] == [str, str]


@pytest.mark.parametrize("output_format", ["csv", "xlsx", "parquet"])
def test_write_table_replaces_and_counts_unpaired_surrogates(tmp_path, caplog, output_format):
    record = {"id": 1, "text": "cut \ud83d", "tags": ["\ude00", "😀"], "key\ud83d": "x"}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    with open_table(convert_file(tmp_path / "in.jsonl", tmp_path / f"out.{output_format}"), FileOptions()) as table:
        assert table.columns[3] == "key\ufffd"
        assert table.sample == [["1", "cut \ufffd", '["\ufffd", "😀"]', "x", "0.25"]]
    assert "U+FFFD: 3." in caplog.text


@pytest.mark.parametrize("output_format", ["json", "jsonl"])
def test_write_json_replaces_nested_non_finite_numbers_with_null(tmp_path, output_format):
    (tmp_path / "in.jsonl").write_text('{"text": "NaN", "a": NaN, "b": {"c": [Infinity, 1.5]}}')
    output = convert_file(tmp_path / "in.jsonl", tmp_path / f"out.{output_format}").read_text()
    expected_record = {"text": "NaN", "a": None, "b": {"c": [None, 1.5]}, "score": 0.25}
    assert json.loads(output) == ([expected_record] if output_format == "json" else expected_record)


def test_write_xlsx_keeps_dates_and_numbers(tmp_path):
    cells_and_expected_values = [
        (datetime(2026, 1, 2, 3, 4), datetime(2026, 1, 2, 3, 4)),
        (datetime(2026, 1, 2, 3, 4, tzinfo=timezone(timedelta(hours=2))), datetime(2026, 1, 2, 1, 4)),
        (date(2026, 1, 2), datetime(2026, 1, 2)),
        (time(3, 4), time(3, 4)),
        (timedelta(hours=30), timedelta(hours=30)),
        (Decimal("1.50"), 1.5),
        (1e20, 1e20),
        (True, True),
        (Decimal("0.12345678901234567"), "0.12345678901234567"),
        (datetime(1850, 1, 2, tzinfo=UTC), "1850-01-02 00:00:00+00:00"),
    ]
    columns = {f"c{index}": [cell] for index, (cell, _) in enumerate(cells_and_expected_values)}
    parquet.write_table(pyarrow.table(columns), tmp_path / "in.parquet")
    sheet = openpyxl.load_workbook(convert_file(tmp_path / "in.parquet", tmp_path / "out.xlsx")).active
    assert [cell.value for cell in sheet[2]][:-1] == [expected for _, expected in cells_and_expected_values]


def test_write_parquet_keeps_types_of_xlsx_columns_with_blank_cells(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["id", "text", "at", "likes"], [1, "a", datetime(2026, 1, 2), 3], [2, "b"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "in.xlsx")
    columns = parquet.read_table(convert_file(tmp_path / "in.xlsx", tmp_path / "out.parquet")).to_pydict()
    assert (columns["at"], columns["likes"]) == ([datetime(2026, 1, 2), None], [3, None])


@pytest.mark.parametrize("output_format", ["csv", "jsonl", "xlsx", "parquet"])
def test_write_table_keeps_parquet_values_outside_python_range(tmp_path, output_format):
    timestamps = pyarrow.array([2**62, 0], pyarrow.timestamp("us"))
    dates = pyarrow.array([[4_000_000], []], pyarrow.list_(pyarrow.date32()))
    parquet.write_table(pyarrow.table({"text": ["a", "b"], "id": timestamps, "dates": dates}), tmp_path / "in.parquet")
    with open_table(convert_file(tmp_path / "in.parquet", tmp_path / f"out.{output_format}"), FileOptions()) as table:
        assert str(2**62) in table.sample[0][1]
        assert table.sample[0][2] == "[12921-08-18]"
        assert table.sample[1][1] == "1970-01-01 00:00:00"


@pytest.mark.parametrize("column_count", [16_384, 20_000])
def test_write_xlsx_rejects_columns_over_limit_including_predictions(tmp_path, column_count):
    header = ["id", "text", *(f"c{index}" for index in range(column_count - 2))]
    input_path = write_csv(tmp_path / "in.csv", [header, ["x"] * column_count])
    with pytest.raises(InputError, match="limited to 16,384 columns"):
        convert_file(input_path, tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == [input_path]


def test_write_xlsx_rejects_rows_over_limit(tmp_path):
    (tmp_path / "in.txt").write_text("a\n" * 1_048_576)
    with pytest.raises(InputError, match="limited to 1,048,575 rows"):
        convert_file(tmp_path / "in.txt", tmp_path / "out.xlsx")
