"""Progress reports from a benchmark process. Each report ends the process's time slice."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.cases import WARMUP_STEP_COUNT, Case


class _StopTraining(Exception):
    pass


def report_progress(fraction: float) -> None:
    """Write the completed `fraction` of the timed work to file descriptor 1, bypassing any `redirect_stdout`."""
    os.write(1, f"{fraction}\n".encode())


class StepTimer:
    """Reports the training steps of `case`. Call `record_step` after each step, inside `stop_after_timed_steps`."""

    def __init__(self, case: Case) -> None:
        self.step_count = case.step_count
        self.completed_step_count = -WARMUP_STEP_COUNT

    def record_step(self, _: float = 0) -> None:
        self.completed_step_count += 1
        report_progress(self.completed_step_count / self.step_count)
        if self.completed_step_count == self.step_count:
            raise _StopTraining

    @contextmanager
    def stop_after_timed_steps(self) -> Iterator[None]:
        with suppress(_StopTraining):
            yield
