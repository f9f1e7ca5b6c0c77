import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import subprocess
import sys
import tarfile
import zipfile

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from common.errors import InputError
from offlang.files.table import FORMATS_HINT
from tests.offlang.files.support import format_jsonl, read_examples, read_texts
from tests.support import ROOT

EXAMPLES = [("what a nice walk", "clean"), ("go away fool", "toxic")]
RECORDS = [{"text": text, "label": label} for text, label in EXAMPLES]
CSV = b"text,label\nwhat a nice walk,clean\ngo away fool,toxic\n"


def create_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def create_tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


def create_sqlite():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE comments (text)")
    return connection.serialize()


def create_parquet(columns, **options):
    parquet.write_table(pyarrow.table(columns), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


UNSUPPORTED_FILES = {
    "zip": create_zip({"a.csv": CSV}),
    "docx": create_zip({"[Content_Types].xml": "", "word/document.xml": ""}),
    "ods": create_zip({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}),
    "xls": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "tar": gzip.compress(create_tar()),
    "gzip": gzip.compress(gzip.compress(CSV)),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "Zstandard": pyarrow.compress(CSV, "zstd", asbytes=True),
    "SQLite": create_sqlite(),
    "pickle": pickle.dumps(RECORDS),
    "PDF": b"%PDF-1.4\n1 0 obj\n",
    "RTF": b"{\\rtf1\\ansi hello}",
    "HTML": b"<!DOCTYPE html>\n<html><p>hi</p></html>",
    "XML": b'<?xml version="1.0"?>\n<comments/>',
    "XML document": b"<comments>\n  <comment>hi</comment>\n</comments>",
    "an XML": b'<comments><c id="1">hi</c><c id="2">bye</c></comments>',
    "ARFF": b"% A note\n@RELATION posts\n\n@ATTRIBUTE text string\n@DATA\n'hi'\n",
    "SQL dump": b"BEGIN TRANSACTION;\nCREATE TABLE a (text);\n",
    "YAML": b"- text: hi\n  label: clean\n",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\nsize 3\n",
}


@pytest.mark.parametrize("read_file", [read_texts, read_examples])
@pytest.mark.parametrize("format_name", UNSUPPORTED_FILES)
def test_unsupported_format_is_refused_by_name(write_file, format_name, read_file):
    with pytest.raises(InputError) as error:
        read_file(write_file(UNSUPPORTED_FILES[format_name], "export"))
    description, _, hint = str(error.value).rpartition("export is")[2].partition("which is not supported")
    assert format_name in description
    assert FORMATS_HINT in hint


def test_unknown_binary_format_error_lists_supported_formats(write_file):
    with pytest.raises(InputError, match=r"line 1: .*supported formats"):
        read_texts(write_file(b"\x01\x02\0\0\x03", "export"))


def test_format_option_overrides_refusal_of_text_format(write_file):
    path = write_file("one comment\n", "a.yaml")
    with pytest.raises(InputError, match="YAML"):
        read_texts(path)
    assert read_texts(path, format="text") == ["one comment"]


@pytest.mark.parametrize(
    "line",
    ["<b>you</b> fool", "<user> hi", "<user><user> hi", "<3", "@relation hi", "BMW fans", "PAR1S is nice", "% of what"],
)
def test_comment_resembling_signature_is_plain_text(write_file, line):
    assert read_texts(write_file(f"{line}\nsecond comment\n", "a.txt")) == [line, "second comment"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", CSV),
        ("a", CSV),
        ("a.jsonl.gz", format_jsonl(RECORDS).encode()),
        ("a.json.GZ", json.dumps(RECORDS).encode()),
        ("a.parquet.gz", create_parquet(pyarrow.Table.from_pylist(RECORDS))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_gzip_yields_same_rows(write_file, name, content):
    assert read_examples(write_file(gzip.compress(content), name)) == EXAMPLES


def test_read_gzip_uses_inner_extension(write_file):
    assert read_texts(write_file(gzip.compress(b"text\nhello\n"), "a.csv.gz")) == ["hello"]


def test_truncated_gzip_is_refused(write_file):
    with pytest.raises(InputError, match="truncated gzip"):
        read_texts(write_file(gzip.compress(CSV)[:-12], "a.csv.gz"))


def test_decompression_bombs_are_refused(write_file, monkeypatch):
    monkeypatch.setattr("offlang.files.source.MAX_UNCHECKED_BYTES", 100_000)
    openpyxl.Workbook().save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 5_000_000)
    repeated_rows = create_parquet({"text": ["a" * 1000] * 1000}, use_dictionary=False, compression="zstd")
    for content in (gzip.compress(b"\n" * 1_000_000), buffer.getvalue(), repeated_rows):
        with pytest.raises(InputError, match="over 100 times its size"):
            read_texts(write_file(content, "bomb"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_parquet_with_repeated_long_comment_is_refused_in_bounded_memory(write_file):
    texts = pyarrow.DictionaryArray.from_arrays([0] * 1024, ["a" * 2_000_000])
    path = write_file(create_parquet({"text": texts}, compression="zstd", store_schema=False), "a.parquet")
    script = (
        "import sys, pytest; from tests.offlang.files.support import read_texts\n"
        "pytest.raises(ValueError, read_texts, sys.argv[1]).match('row 1: a comment may have 1,000,000')\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak_kilobytes = int(subprocess.check_output([sys.executable, "-c", script, path], cwd=ROOT))
    assert peak_kilobytes < 700_000


def test_read_parquet_decodes_binary_and_nested_columns(write_file):
    path = write_file(create_parquet({"text": ["grün".encode()], "label": [[b"toxic"]]}), "a.parquet")
    assert read_examples(path) == [("grün", "toxic")]
    assert read_texts(write_file(create_parquet({"post": [{"body": "hi"}]}), "a.parquet")) == ["hi"]
    path = write_file(create_parquet({"text": [b"ok", "grün".encode("cp1252")]}, row_group_size=1), "a.parquet")
    with pytest.raises(InputError, match="row 2: column 'text' cannot be decoded"):
        read_texts(path)
    assert read_texts(path, encoding="cp1252") == ["ok", "grün"]


@pytest.mark.parametrize("line_format", ["__label__{1} {0}", "__label__{1}\t{0}", "{0} __label__{1}"])
def test_read_fasttext_separates_labels_from_text(write_file, line_format):
    path = write_file("\r\n\r\n".join(line_format.format(*example) for example in EXAMPLES), "a.txt")
    assert read_examples(path) == EXAMPLES
    assert read_texts(path) == [text for text, _ in EXAMPLES]


def test_read_fasttext_reports_line_with_several_labels(write_file):
    path = write_file("__label__a one\n__label__b __label__c two\n", "a.txt")
    with pytest.raises(InputError, match="line 2: a row must have one label"):
        read_examples(path)
    assert read_examples(path, rename={"c": "b"}) == [("one", "a"), ("two", "b")]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "line"), [("a.csv", "ok m²"), ("a.jsonl", '{"text": "ok \ufffd"}')])
@pytest.mark.parametrize("line_number", [3, 30_000])
def test_decoding_error_names_line(write_file, name, line, line_number, line_ending):
    content = (line + line_ending).encode() * (line_number - 1) + b"cut \xf0\x9f here\n"
    with pytest.raises(InputError, match=f"line {line_number}: cannot be decoded as UTF-8"):
        read_texts(write_file(content, name))
