"""Terminal output: messages, tables and progress bars."""

import json
import logging
import math
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TaskID, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from common import progress
from offlang.report.report_table import ReportTable

LOG_INTERVAL_SECONDS = 60
_CONTROL_PATTERN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

# Markup and emoji codes are disabled, because file names and labels may contain brackets or colons.
output = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters and surrogates backslash-escaped, to prevent terminal escape injection."""
    return _CONTROL_PATTERN.sub(lambda match: repr(match[0])[1:-1], text)


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(escape_control_characters(record.getMessage()))


def show_notices() -> None:
    """Print the `offlang` logger's records of level INFO and above, such as data set attributions, to stderr."""
    if not messages.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("offlang")
    logger.handlers = [_MessageHandler()]
    logger.setLevel(logging.INFO)


def report_error(reason: str, exit_status: int) -> int:
    """Print `reason` to stderr, and return `exit_status`."""
    messages.print(f"\nStopped: {escape_control_characters(reason)}")
    return exit_status


def print_json(data: Any) -> None:
    """Print `data` to stdout as JSON."""
    output.file.write(json.dumps(data, indent=1) + "\n")


def print_table(report_table: ReportTable) -> None:
    """Print `report_table` to stdout, with its title and notes."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(report_table.header):
        table.add_column(
            Text(escape_control_characters(name)),
            justify="left" if index < report_table.text_columns else "right",
            overflow="fold",
        )
    for row in report_table.rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    output.print(f"\n{escape_control_characters(report_table.title)}".rstrip(), table, sep="\n")
    for note in report_table.notes:
        output.print(escape_control_characters(note), soft_wrap=True)


def format_duration(seconds: float) -> str:
    """Return `seconds` rounded to a readable unit, such as `45 s`, `8 min` or `2.5 h`."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def show_progress_bar(name: str) -> Iterator[None]:
    """Show the progress reported inside the context, labelled `name`. Thread-safe.

    A terminal gets a progress bar, and any other stderr gets at most one line per `LOG_INTERVAL_SECONDS`.
    """
    if not messages.is_terminal:
        with progress.use_listener(_create_log_listener(name)):
            yield
        return
    with (
        _display.add_bar(name) as (bars, task),
        progress.use_listener(lambda fraction: bars.update(task, total=1, completed=fraction)),
    ):
        yield


class _ProgressDisplay:
    """The live display that concurrent bars share. It is active while it has at least one bar."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bars: Progress | None = None
        self._cleanup = ExitStack()

    @contextmanager
    def add_bar(self, name: str) -> Iterator[tuple[Progress, TaskID]]:
        with self._lock:
            bars = self._bars = self._bars or self._start_display()
            task = bars.add_task(name, total=None)
        try:
            yield bars, task
        finally:
            with self._lock:
                bars.remove_task(task)
                if not bars.tasks:
                    self._bars = None
                    self._cleanup.close()

    def _start_display(self) -> Progress:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn(), _TimeColumn())
        bars = Progress(*columns, console=messages, transient=True, redirect_stdout=False, speed_estimate_period=600)
        self._cleanup.enter_context(bars)
        if output.is_terminal:  # Without the hook, the next refresh would erase lines printed to `output`.
            output.push_render_hook(bars.live)
            self._cleanup.callback(output.pop_render_hook)
        return bars


_display = _ProgressDisplay()


class _TimeColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text("starting" if task.time_remaining is None else f"{format_duration(task.time_remaining)} left")


def _create_log_listener(name: str) -> progress.Listener:
    # The rate is measured from the first report, to exclude start-up time, and again after progress restarts.
    start_time, start_fraction, previous_fraction = 0.0, 0.0, math.inf
    last_log_time = time.monotonic()

    def log_progress(fraction: float) -> None:
        nonlocal start_time, start_fraction, previous_fraction, last_log_time
        now = time.monotonic()
        if fraction < previous_fraction:
            start_time, start_fraction = now, fraction
        previous_fraction = fraction
        if now - last_log_time >= LOG_INTERVAL_SECONDS and fraction > start_fraction:
            last_log_time = now
            remaining_seconds = (now - start_time) * (1 - fraction) / (fraction - start_fraction)
            messages.print(f"  {name}: {fraction:.0%}, about {format_duration(remaining_seconds)} left")

    return log_progress
