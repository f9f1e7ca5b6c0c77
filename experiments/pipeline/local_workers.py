"""Worker processes on this machine.

They are plain subprocesses, since a process pool has one thread limit for all its jobs and no channel for progress.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress

from common import progress
from experiments.pipeline.schedule import Allocation, Schedule
from experiments.pipeline.stage import Stage, StageResult
from experiments.pipeline.worker_process import CLEANUP_TIMEOUT_SECONDS, LogMessage
from experiments.pipeline.workers import Job

# Libraries read these once, so a process keeps its thread count. TensorFlow's inter-op pool also runs kernels.
THREAD_VARIABLES = (
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "PJRT_NPROC",  # XLA's CPU client, under JAX
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS",  # tokenizers
    "LOKY_MAX_CPU_COUNT",  # scikit-learn's n_jobs=-1
)
# Ctrl-C reaches the whole process group, and only the parent should react. A worker imports what its parent would.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from experiments.pipeline.worker_process import serve_jobs; serve_jobs()"
)

logger = logging.getLogger("offlang")


class LocalWorkers:
    """Runs stages as `schedule` allocates them. Call `close` to terminate the processes.

    Args:
        schedule: The start order, thread counts and limits.
        track_progress: Maps a stage's name to a context manager, which wraps the thread that relays its progress.
    """

    def __init__(self, schedule: Schedule, track_progress: Callable[[str], AbstractContextManager[None]]) -> None:
        self._schedule = schedule
        self._track_progress = track_progress
        self._relay_threads = ThreadPoolExecutor(schedule.job_count)
        self._running: dict[Future[StageResult], tuple[Stage, _Worker]] = {}
        self._idle_worker: _Worker | None = None
        self._workers: list[_Worker] = []

    def select_stages(self, ready: Sequence[Stage], running: Sequence[Stage]) -> list[Stage]:
        return self._schedule.select_stages(ready, running)

    def submit_job(self, stage: Stage, job: Job) -> None:
        allocation = self._schedule.allocations[stage]
        if self._idle_worker and allocation.can_reuse_process(self._idle_worker.allocation):
            worker, self._idle_worker = self._idle_worker, None
            worker.allocation = allocation
        else:
            worker = _Worker(allocation)
            self._workers.append(worker)
        self._running[self._relay_threads.submit(self._run_job, worker, job)] = stage, worker

    def wait_for_result(self) -> tuple[Stage, StageResult]:
        if self._idle_worker:  # No stage reused it, and the schedule counts its memory as free.
            self._stop_workers([self._idle_worker])
        # On Windows, Ctrl-C does not interrupt a wait without a timeout.
        while not (completed := wait(self._running, timeout=1, return_when=FIRST_COMPLETED).done):
            pass
        future = next(future for future in self._running if future in completed)
        stage, self._idle_worker = self._running.pop(future)
        return stage, future.result()

    def close(self) -> None:
        self._stop_workers(list(self._workers))
        self._relay_threads.shutdown()

    def _run_job(self, worker: "_Worker", job: Job) -> StageResult:
        with self._track_progress(job.stage.name):
            return worker.run_job(job)

    def _stop_workers(self, workers: list["_Worker"]) -> None:
        for worker in workers:
            worker.request_exit()
        for worker in workers:
            worker.wait_for_exit()
            self._workers.remove(worker)


class _Worker:
    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=build_worker_environment(allocation.thread_count),
        )
        assert self._process.stdin and self._process.stdout
        self._job_stream, self._message_stream = self._process.stdin, self._process.stdout

    def run_job(self, job: Job) -> StageResult:
        with suppress(OSError):  # If the process has died, reading reports it.
            pickle.dump(pickle.dumps(job), self._job_stream)
            self._job_stream.flush()
        while True:
            try:
                message = pickle.load(self._message_stream)
            except (EOFError, pickle.UnpicklingError):
                raise OSError(_describe_exit(job.stage.name, self._process.wait())) from None
            if isinstance(message, StageResult):
                return message
            if isinstance(message, Exception):
                raise message
            if isinstance(message, LogMessage):
                logger.log(message.level, "%s: %s", job.stage.name, message.text)
            else:
                progress.report_fraction(message)

    def request_exit(self) -> None:
        with suppress(OSError):
            self._job_stream.close()

    def wait_for_exit(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLEANUP_TIMEOUT_SECONDS + 1)
        self._process.kill()
        self._process.wait()
        self._message_stream.close()


def build_worker_environment(thread_count: int) -> dict[str, str]:
    """Return this process's environment, with every thread limit at `thread_count` unless the user set a lower one."""
    environment = dict(os.environ)
    for name in THREAD_VARIABLES:
        value = environment.get(name, "")
        if not (value.isdecimal() and 0 < int(value) < thread_count):
            environment[name] = str(thread_count)
    return environment


def _describe_exit(stage_name: str, return_code: int) -> str:
    if return_code >= 0:
        cause = f"exited with status {return_code}"
    else:
        cause = f"was terminated by signal {-return_code} ({signal.strsignal(-return_code)})"
    return f"the worker process for {stage_name} {cause}. If it ran out of memory, use fewer --jobs"
