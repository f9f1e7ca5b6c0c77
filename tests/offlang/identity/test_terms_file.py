import pytest

from common.errors import InputError
from offlang.identity import read_identity_terms
from offlang.identity.terms_file import MAX_FILE_BYTES


@pytest.mark.parametrize(
    "content",
    [
        "kvinder\nblinde børn\nsåmer\n",
        "\ufeffkvinder\r\nblinde børn\r\nsåmer",
        "kvinder\rblinde børn\rsa\u030amer\r",
        "# gender, age\n\n  kvinder \nKVINDER\nblinde\xa0 børn\n\u200fsåmer\t\n",
        '"kvinder",\nblinde børn;;\n,\nsåmer,\n',
    ],
)
def test_reads_terms_as_editors_save_them(tmp_path, content):
    (tmp_path / "terms.txt").write_bytes(content.encode())
    assert read_identity_terms(tmp_path / "terms.txt") == ["kvinder", "blinde børn", "såmer"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n# comment\n", "has no terms"),
        ("kvinder\njøder".encode("latin-1"), "line 2, is not UTF-8"),
        ("kvinder".encode("utf-16"), "is UTF-16"),
        ("kvinder".encode("utf-16-le"), "line 1, must be UTF-8"),
        (b"kvinder\nblinde, unge", "line 2, must have one term.*'blinde, unge'"),
        (b"a" * 101, "at most 100 characters"),
        (b"kvinder\n\n123", "line 3, must contain a letter"),
        pytest.param(b"a\n" * MAX_FILE_BYTES, "at most 200,000 bytes", id="too large"),
    ],
)
def test_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "terms.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"--identity-terms .*{message}"):
        read_identity_terms(tmp_path / "terms.txt")


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_rejects_unreadable_path(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_identity_terms(tmp_path / name)
