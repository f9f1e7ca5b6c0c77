"""A context-local directory for training backups, so that estimators need no parameter for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path

_backup_paths: ContextVar[Iterator[Path] | None] = ContextVar("backup_paths", default=None)


@contextmanager
def use_backup_directory(directory: Path) -> Iterator[None]:
    """Let fits inside the block resume from `directory`. Only an identical sequence of fits may reuse it."""
    token = _backup_paths.set(directory / f"fit-{index}.npz" for index in count())
    try:
        yield
    finally:
        _backup_paths.reset(token)


def allocate_backup_path() -> Path | None:
    """Return the backup file of the next fit in the block, or None outside `use_backup_directory`."""
    paths = _backup_paths.get()
    return next(paths) if paths else None
