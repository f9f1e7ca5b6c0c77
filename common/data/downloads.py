"""Downloads into the user's cache directory."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from common import progress
from common.cache import get_cache_directory
from common.errors import InputError

logger = logging.getLogger("offlang")
pooch.get_logger().setLevel(logging.WARNING)

RETRY_DELAYS_SECONDS = (1, 2, 4)
TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Download:
    """A public file.

    Attributes:
        url: The source URL, whose last segment is the file name.
        sha256: The expected checksum, or None if none is published.
        directory: The subdirectory of the data cache.
        notice: The licence or citation notice that is logged before the download.
    """

    url: str
    sha256: str | None
    directory: str
    notice: str = ""

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    @property
    def cached_path(self) -> Path:
        return get_cache_directory() / "data" / self.directory / self.name

    def fetch(self) -> Path:
        """Return the cached file's path, downloading it if needed. The file appears atomically, after verification."""
        path = self.cached_path
        if not path.exists():
            logger.info("%s\nDownloading %s", self.notice, self.url)
        try:
            self._retrieve_with_retries(path)
        except (OSError, ValueError) as error:
            raise InputError(f"Could not download {self.name}: {_describe_error(error)}.") from error
        return path

    def _retrieve_with_retries(self, path: Path) -> None:
        """pooch's own `retry_if_failed` would retry a 404 too."""
        for delay_seconds in (*RETRY_DELAYS_SECONDS, None):
            try:
                pooch.retrieve(self.url, self.sha256, fname=self.name, path=path.parent, progressbar=_ProgressAdapter())
                return
            except (OSError, ValueError) as error:
                if delay_seconds is None or not _is_transient(error):
                    raise
                logger.info(
                    "Could not download %s: %s. Retrying in %g s.", self.name, _describe_error(error), delay_seconds
                )
                time.sleep(delay_seconds)


class _ProgressAdapter:
    """pooch's progress bar interface. pooch sets `total` in bytes, or to 0 if there is no Content-Length."""

    total = received_bytes = 0

    def update(self, byte_count: int) -> None:
        self.received_bytes += byte_count
        if self.total:
            progress.report_fraction(min(self.received_bytes / self.total, 1))

    def reset(self) -> None:
        self.received_bytes = 0

    def close(self) -> None:
        pass


def _is_transient(error: Exception) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in TRANSIENT_STATUS_CODES
    if isinstance(error, OSError):  # The base class of all errors of requests.
        return isinstance(error, requests.ConnectionError | requests.Timeout | requests.exceptions.ChunkedEncodingError)
    return True  # A checksum mismatch, which a truncated response without a Content-Length also causes.


def _describe_error(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server returned HTTP {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was interrupted"
    if isinstance(error, requests.RequestException):
        return "the server cannot be reached"
    if isinstance(error, OSError):
        return f"{error.strerror} in the cache directory {get_cache_directory()} (set OFFLANG_CACHE to change it)"
    return "the downloaded file has the wrong checksum"
