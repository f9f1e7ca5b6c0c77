"""Dynamic batching: a bounded queue whose pending requests are processed together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# Maps a batch of texts to one result per text.
BatchFunction = Callable[[list[str]], Sequence[Any]]


class PayloadSize(NamedTuple):
    """The size of a request, a batch or the queue."""

    text_count: int
    character_count: int

    def add_size(self, other: "PayloadSize", sign: int = 1) -> "PayloadSize":
        """Return this size plus `sign` times `other`."""
        return PayloadSize(
            self.text_count + sign * other.text_count, self.character_count + sign * other.character_count
        )

    def is_within(self, limit: "PayloadSize") -> bool:
        """Return whether neither count exceeds that of `limit`."""
        return self.text_count <= limit.text_count and self.character_count <= limit.character_count

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> "PayloadSize":
        """Return the size of `texts`."""
        return cls(len(texts), sum(map(len, texts)))


class OverloadedError(Exception):
    """The queue is full, or a job timed out in it."""


@dataclass(eq=False)
class _Job:
    process_batch: BatchFunction
    texts: list[str]
    size: PayloadSize
    future: asyncio.Future[Sequence[Any]]


class Batcher:
    """Batches the jobs that arrive while the previous batch is running. It never delays a job to fill a batch.

    Args:
        max_batch_size: Limit on a batch of several jobs. A larger job runs alone.
        max_queue_size: Limit on all pending jobs together.
        timeout_seconds: Maximum time that a job stays in the queue.
    """

    def __init__(self, max_batch_size: PayloadSize, max_queue_size: PayloadSize, timeout_seconds: float) -> None:
        self.max_batch_size = max_batch_size
        self.max_queue_size = max_queue_size
        self.timeout_seconds = timeout_seconds
        self._queue: deque[_Job] = deque()
        self._queue_size = PayloadSize(0, 0)
        self._worker: asyncio.Task[None] | None = None

    async def submit_job(self, process_batch: BatchFunction, texts: list[str]) -> Sequence[Any]:
        """Return the result of `process_batch` for each of `texts`, or raise `OverloadedError`."""
        loop = asyncio.get_running_loop()
        job = _Job(process_batch, texts, PayloadSize.from_texts(texts), loop.create_future())
        if not self._queue_size.add_size(job.size).is_within(self.max_queue_size):
            raise OverloadedError
        self._queue.append(job)
        self._queue_size = self._queue_size.add_size(job.size)
        if self._worker is None or self._worker.done():
            self._worker = loop.create_task(self._process_queue())
        timer = loop.call_later(self.timeout_seconds, self._expire_job, job)
        try:
            return await asyncio.shield(job.future)
        finally:
            timer.cancel()

    def _expire_job(self, job: _Job) -> None:
        if job in self._queue:
            self._dequeue_job(job).future.set_exception(OverloadedError())

    def _dequeue_job(self, job: _Job) -> _Job:
        self._queue.remove(job)
        self._queue_size = self._queue_size.add_size(job.size, -1)
        return job

    async def _process_queue(self) -> None:
        while self._queue:
            jobs = [self._dequeue_job(self._queue[0])]
            process_batch, batch_size = jobs[0].process_batch, jobs[0].size
            while (
                self._queue
                and self._queue[0].process_batch is process_batch
                and (batch_size := batch_size.add_size(self._queue[0].size)).is_within(self.max_batch_size)
            ):
                jobs.append(self._dequeue_job(self._queue[0]))
            try:
                results = iter(await asyncio.to_thread(process_batch, [text for job in jobs for text in job.texts]))
            except Exception as error:
                for job in jobs:
                    job.future.set_exception(error)
            else:
                for job in jobs:
                    job.future.set_result([next(results) for _ in job.texts])
