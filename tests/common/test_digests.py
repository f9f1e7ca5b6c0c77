import hashlib

import pytest

from common.digests import digest_file


@pytest.mark.parametrize("byte_count", [0, 7, 16, 40])
def test_digest_file_matches_sha256_across_chunk_boundaries(tmp_path, monkeypatch, byte_count):
    monkeypatch.setattr("common.digests._CHUNK_BYTES", 16)
    (tmp_path / "file").write_bytes(content := bytes(range(byte_count)))
    assert digest_file(tmp_path / "file") == hashlib.sha256(content).digest()
