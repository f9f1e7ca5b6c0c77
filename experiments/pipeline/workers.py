"""The interface of a worker pool, job execution on a worker, and the Dask implementation."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from common.errors import InputError, require_extra
from experiments.pipeline.cache import StageCache
from experiments.pipeline.stage import Stage, StageResult

CONNECTION_TIMEOUT_SECONDS = 10

logger = logging.getLogger("offlang")

# Keras's seed is process-global, so concurrent stages in one worker would change each other's results.
_job_lock = threading.Lock()
# Memoized, since a worker keeps running the code that it first imported even if the source files change.
_get_stage_cache = cache(StageCache)


@dataclass(frozen=True)
class Job:
    """A stage as it is sent to a worker. Only settings and paths are pickled; outputs stay in the cache."""

    stage: Stage
    inputs: Mapping[str, StageResult]
    key: str
    cache_directory: Path
    packages: tuple[str, ...]


class Workers(Protocol):
    def select_stages(self, ready: Sequence[Stage], running: Sequence[Stage]) -> list[Stage]:
        """Return the stages of `ready` to submit now: at least one if there is any and `running` is empty."""

    def submit_job(self, stage: Stage, job: Job) -> None:
        """Start `job` without waiting for it."""

    def wait_for_result(self) -> tuple[Stage, StageResult]:
        """Block until any submitted job ends, and return its result or raise its error."""


def run_job(job: Job) -> StageResult:
    """Return the result of `job`. Raise `InputError` if this worker lacks its files or computes another cache key."""
    with _job_lock:
        directories = [job.cache_directory, *(result.directory for result in job.inputs.values())]
        if not all(directory.is_dir() for directory in directories):
            raise InputError(
                f"A worker cannot access {job.cache_directory}. "
                "Set OFFLANG_CACHE to a directory that all machines share."
            )
        stage_cache = _get_stage_cache(job.cache_directory, job.packages)
        if stage_cache.compute_key(job.stage, job.inputs) != job.key:
            raise InputError(
                f"A worker computes a different cache key for {job.stage.name}. Give it the same offlang, "
                "libraries, KERAS_BACKEND and checkpoint; if only its hardware differs, fix the precision with --set."
            )
        return stage_cache.get_or_create_result(job.key, job.stage, job.inputs)


@contextmanager
def connect_cluster(address: str) -> Iterator[Workers]:
    """Yield the workers of the Dask scheduler at `address`. Dask reschedules the job of a worker that dies.

    This uses Dask directly, since joblib's Dask back end would ignore a single worker.
    """
    require_extra("distributed", "cluster", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECTION_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot connect to a Dask scheduler at {address} ({error}).") from error
    with client:
        yield _DaskWorkers(client, address)


class _DaskWorkers:
    def __init__(self, client: Any, address: str) -> None:
        import distributed

        self._client = client
        self._address = address
        self._completed = distributed.as_completed(loop=client.loop)
        self._stages: dict[str, Stage] = {}

    def select_stages(self, ready: Sequence[Stage], running: Sequence[Stage]) -> list[Stage]:
        """Dask queues what its workers cannot start yet."""
        return list(ready)

    def submit_job(self, stage: Stage, job: Job) -> None:
        if not self._stages and not self._client.nthreads():
            logger.info("The cluster has no workers yet. Waiting for one: dask worker %s --nthreads 1", self._address)
        logger.info("  submitted %s", stage.name)
        future = self._client.submit(run_job, job, pure=False)
        self._stages[future.key] = stage
        self._completed.add(future)

    def wait_for_result(self) -> tuple[Stage, StageResult]:
        import distributed

        try:
            future = next(self._completed)
            stage, result = self._stages.pop(future.key), future.result()
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise OSError(
                f"the cluster lost its scheduler, or every worker that attempted one stage ({error})"
            ) from error
        logger.info("  finished %s", stage.name)
        return stage, result
