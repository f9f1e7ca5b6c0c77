"""Small released models, by format version."""

from functools import cache
from pathlib import Path

import offlang


@cache
def load_shared_model(directory: Path):
    """Return the model saved in `directory`, loaded once per process. Tests must not modify it."""
    return offlang.load(directory)
