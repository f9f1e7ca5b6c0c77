"""Interleaving benchmark processes, so that drift in the machine's speed affects them equally.

Each process prints the completed fraction of its timed work, from 0 to 1. Only the one with the least progress runs,
and the others are suspended. A process's last line is its result, a JSON object.
"""

import json
import math
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any


class BenchmarkProcess:
    """A subprocess that runs `command`, with the variables in `environment` added.

    `wall_seconds` sums all its time slices, including startup, and `timed_seconds` those of the timed work.
    """

    def __init__(self, command: Sequence[str], environment: dict[str, str]) -> None:
        self.command = command
        self.environment = {**os.environ, **environment}
        self.progress = -math.inf
        self.wall_seconds = self.timed_seconds = 0.0
        self.peak_bytes = 0
        self.result: dict[str, Any] = {}

    def iter_time_slices(self) -> Generator[None, None, None]:
        """Start the process. Each iteration runs it until its next output line, then suspends its process group."""
        start_time = time.perf_counter()
        with (
            tempfile.TemporaryFile("w+") as stderr_file,
            Popen(
                self.command, env=self.environment, stdout=PIPE, stderr=stderr_file, text=True, process_group=0
            ) as child,
        ):
            try:
                for line in child.stdout or ():
                    os.killpg(child.pid, signal.SIGSTOP)
                    self._record_time_slice(line, time.perf_counter() - start_time, child.pid)
                    yield
                    start_time = time.perf_counter()
                    os.killpg(child.pid, signal.SIGCONT)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            stderr_file.seek(0)
            sys.exit(
                stderr_file.read()
                or f"{' '.join(self.command)} exited without a result. It may have run out of memory."
            )

    def _record_time_slice(self, line: str, seconds: float, process_group_id: int) -> None:
        self.wall_seconds += seconds
        if 0 <= self.progress < 1:
            self.timed_seconds += seconds
        self.peak_bytes = max(self.peak_bytes, _read_peak_bytes(process_group_id))
        if line.startswith("{"):
            self.result = json.loads(line)
        else:
            self.progress = float(line)


def run_interleaved(*processes: BenchmarkProcess) -> None:
    """Run `processes` to completion, giving each time slice to the one with the least progress."""
    with ExitStack() as stack:
        time_slices = {process: stack.enter_context(closing(process.iter_time_slices())) for process in processes}
        while unfinished := [process for process in processes if not process.result]:
            next(time_slices[min(unfinished, key=lambda process: process.progress)])


def _read_peak_bytes(process_group_id: int) -> int:
    """Return the sum of the peak resident set sizes (VmHWM) of the processes in the group."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if os.getpgid(int(path.parent.name)) == process_group_id:
                total += sum(1024 * int(peak) for peak in re.findall(r"VmHWM:\s*(\d+) kB", path.read_text()))
    return total
