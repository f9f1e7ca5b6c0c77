"""The on-disk cache of stage results."""

import gc
import hashlib
import inspect
import json
import logging
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from common.digests import digest_directory, digest_files
from common.filesystem import write_directory_atomically
from common.resuming import use_backup_directory
from experiments.pipeline import provenance
from experiments.pipeline.stage import Stage, StageResult

logger = logging.getLogger("offlang")


class StageCache:
    """Stores each stage result under a hash of everything that it depends on.

    A result is committed by an atomic rename under a file lock, so a run may be killed at any moment and concurrent
    runs may share the directory.

    Args:
        directory: The root of the cache.
        packages: The packages and modules whose source is part of every cache key.
    """

    def __init__(self, directory: Path, packages: tuple[str, ...]) -> None:
        self.directory = directory.absolute()
        self.packages = packages
        self.software_key = provenance.compute_software_key(packages)

    def compute_key(self, stage: Stage, inputs: Mapping[str, StageResult]) -> str:
        """Return the cache key of `stage`, given the results of its `inputs`."""
        source_digest = digest_files([Path(inspect.getfile(stage.function))])
        input_digests = {name: result.digest for name, result in inputs.items()}
        fingerprint = stage.get_fingerprint() if stage.get_fingerprint else None
        fields = [stage.function.__name__, source_digest, self.software_key, stage.settings, input_digests, fingerprint]
        return hashlib.sha256(json.dumps(fields, sort_keys=True, default=asdict).encode()).hexdigest()[:32]

    def find_result(self, key: str) -> StageResult | None:
        """Return the result under `key`, or None if it is missing or fails its digest check, as after a power loss."""
        output_directory = self.directory / key / "output"
        with suppress(OSError, ValueError, KeyError):
            record = json.loads(output_directory.with_name("stage.json").read_text(encoding="utf-8"))
            if digest_directory(output_directory) == record["digest"]:
                return StageResult(
                    output_directory, record["digest"], record["seconds"], record["origin"], from_cache=True
                )
        return None

    def get_or_create_result(self, key: str, stage: Stage, inputs: Mapping[str, StageResult]) -> StageResult:
        """Return the result under `key`. On a cache miss, execute `stage` on `inputs` and store its result first.

        Training backups survive an interruption, so the next run resumes from the last completed epoch.
        """
        directory = self.directory / key
        backup_directory = directory.with_suffix(".backups")
        with _hold_lock(directory.with_suffix(".lock"), stage.name):
            if result := self.find_result(key):
                return result
            with (
                write_directory_atomically(directory, directory.with_suffix(".partial")) as staging_directory,
                use_backup_directory(backup_directory),
            ):
                result = execute_stage(stage, inputs, staging_directory / "output")
                record = {"digest": result.digest, "seconds": result.seconds, "origin": result.provenance}
                record_path = staging_directory / "stage.json"
                record_path.write_text(json.dumps({"name": stage.name, **record}), encoding="utf-8")
            shutil.rmtree(backup_directory, ignore_errors=True)
        return replace(result, directory=directory / "output")


def execute_stage(stage: Stage, inputs: Mapping[str, StageResult], output_directory: Path) -> StageResult:
    """Create `output_directory`, call the function of `stage` on `inputs`, and return the result."""
    output_directory.mkdir(parents=True)
    if "keras" in sys.modules:
        _freeze_imported_objects()
    start_time = time.monotonic()
    stage.function(output_directory, **stage.settings, **{name: result.directory for name, result in inputs.items()})
    if stage.cacheable:
        gc.collect()  # A Keras model has reference cycles, and the next stage needs its memory.
    digest = digest_directory(output_directory)
    return StageResult(output_directory, digest, time.monotonic() - start_time, provenance.get_provenance())


@cache
def _freeze_imported_objects() -> None:
    """Exclude Keras and its backend from the collection after each fit and stage, which would take half a second."""
    gc.collect()
    gc.freeze()


@contextmanager
def _hold_lock(path: Path, stage_name: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Another run is executing the stage %s. Waiting for its result.", stage_name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
