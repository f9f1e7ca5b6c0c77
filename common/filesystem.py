"""Atomic writes of files and directories, and an early check that a directory is writable."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from common.errors import InputError


def require_writable_directory(directory: Path, hint: str) -> None:
    """Create `directory` if needed. If it is not writable, raise an `InputError` that ends with `hint`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        cause = "it is a file" if directory.is_file() else error.strerror
        raise InputError(f"{directory} is not a writable directory: {cause}. {hint}") from error


def require_unprotected(path: Path) -> None:
    """Raise an `InputError` if `path` exists and is write-protected. An atomic rename would replace it regardless."""
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"{path} is write-protected, so it is not replaced. Make it writable, or choose another path.")


@contextmanager
def write_file_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path`, and inherits its permissions, if the block succeeds."""
    require_unprotected(path)
    with _create_staging_path(path) as staging_path:
        with staging_path.open("wb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, staging_path)
        staging_path.replace(path)


def write_text_atomically(path: Path, text: str) -> None:
    """Replace the file at `path` with `text` in UTF-8."""
    with write_file_atomically(path) as file:
        file.write(text.encode())


@contextmanager
def write_directory_atomically(path: Path, staging_directory: Path | None = None) -> Iterator[Path]:
    """Yield a directory that replaces `path` if the block succeeds. The old one is deleted only after the rename.

    A caller that holds a lock may name the `staging_directory`, so that what a killed process left there is removed.
    """
    with _create_staging_path(path, staging_directory) as staging_path:
        staging_path.mkdir()
        yield staging_path
        backup_path = staging_path.with_name("backup")
        try:
            if path.exists():
                shutil.copymode(path, staging_path)
                path.rename(backup_path)
            staging_path.rename(path)
        finally:
            if backup_path.exists() and not path.exists():
                backup_path.rename(path)


@contextmanager
def _create_staging_path(path: Path, staging_directory: Path | None = None) -> Iterator[Path]:
    """Yield an unused path on the file system of `path`, in a directory that is deleted afterwards."""
    if staging_directory is None:
        staging_directory = Path(tempfile.mkdtemp(dir=path.parent, prefix=".partial-"))
    else:
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir()
    try:
        yield staging_directory / "new"
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
