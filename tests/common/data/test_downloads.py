import hashlib

import pytest

from common.cache import get_cache_directory
from common.data import downloads
from common.errors import InputError

CONTENT = bytes(range(200))


@pytest.fixture
def delays(monkeypatch):
    recorded_delays = []
    monkeypatch.setattr(downloads.time, "sleep", recorded_delays.append)
    return recorded_delays


@pytest.fixture
def download(server):
    server.files["/file.bin"] = CONTENT
    return downloads.Download(f"{server.url}/file.bin", hashlib.sha256(CONTENT).hexdigest(), "toy")


@pytest.mark.parametrize("failure", ["cut", "altered", 408, 429, 500, 503])
def test_fetch_retries_transient_failures(server, download, delays, failure):
    server.queued_failures = [failure] * 3
    assert download.fetch().read_bytes() == CONTENT
    assert delays == [1, 2, 4]
    assert list(download.cached_path.parent.iterdir()) == [download.cached_path]


@pytest.mark.parametrize(("status", "expected_request_count"), [(503, 4), (404, 1), (403, 1)])
def test_fetch_bounds_the_request_count(server, download, delays, status, expected_request_count):
    server.failure = status
    with pytest.raises(InputError, match=f"returned HTTP {status}"):
        download.fetch()
    assert len(server.requests) == len(delays) + 1 == expected_request_count


def test_fetch_retries_a_refused_connection(server, download, delays):
    server.close()
    with pytest.raises(InputError, match="cannot be reached"):
        download.fetch()
    assert delays == [1, 2, 4]


def test_fetch_does_not_retry_an_unusable_cache_directory(download, delays):
    get_cache_directory().write_text("a file")
    with pytest.raises(InputError, match="OFFLANG_CACHE"):
        download.fetch()
    assert delays == []
