"""SHA-256 digests of files and directories."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

# A thread waits 5 ms for the GIL after each read and each update, so `hashlib.file_digest`'s chunks are too small.
_CHUNK_BYTES = 2**24


def digest_file(path: Path) -> bytes:
    """Return the digest of the contents of `path`."""
    digest, buffer = hashlib.sha256(), memoryview(bytearray(min(path.stat().st_size + 1, _CHUNK_BYTES)))
    with path.open("rb", buffering=0) as file:
        while byte_count := file.readinto(buffer):
            digest.update(buffer[:byte_count])
    return digest.digest()


def digest_files(paths: Iterable[Path]) -> str:
    """Return a hex digest of the base names and contents of `paths`. Parent directories are not hashed."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.name.encode() + digest_file(path))
    return digest.hexdigest()


def digest_directory(directory: Path) -> str:
    """Return a hex digest of all files under `directory`, recursively."""
    return digest_files(path for path in directory.rglob("*") if path.is_file())
