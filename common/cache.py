"""The directories of downloads and cached stage results."""

import os
from pathlib import Path

import platformdirs


def get_cache_directory() -> Path:
    """Return `OFFLANG_CACHE` if it is set, and otherwise the platform's user cache directory."""
    return Path(os.environ.get("OFFLANG_CACHE") or platformdirs.user_cache_dir("offlang")).expanduser()


def get_data_directory() -> Path | None:
    """Return `OFFLANG_DATA`, or None if it is unset, in which case data sets are downloaded to the cache."""
    return Path(directory).expanduser() if (directory := os.environ.get("OFFLANG_DATA")) else None
