"""The versions of the libraries that can affect training results."""

import os
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata

import offlang

_LIBRARIES = (
    "tensorflow",
    "keras",
    "transformers",
    "tokenizers",
    "fasttext",
    "scikit-learn",
    "numpy",
    "pandas",
    "nltk",
    "demoji",
)


@cache
def get_versions() -> dict[str, str]:
    """Return the version of offlang, of Python and of each installed library, by name."""
    versions = {"offlang": offlang.__version__, "python": platform.python_version()}
    for name in (*_LIBRARIES, get_backend_name()):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def get_backend_name() -> str:
    """Return the Keras backend without importing Keras."""
    return os.environ.get("KERAS_BACKEND") or "tensorflow"
