"""The program of a local worker process.

It reads pickled `Job`s from standard input, and writes pickled messages to standard output: progress fractions and
`LogMessage`s, then a `StageResult` or an exception. It exits when standard input closes, so it never outlives its
parent.
"""

import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple, NoReturn

import psutil

from common import progress
from experiments.pipeline.workers import run_job

# An interrupted stage gets this long to remove its temporary files. Native code does not see the interrupt.
CLEANUP_TIMEOUT_SECONDS = 2


class LogMessage(NamedTuple):
    level: int
    text: str


def serve_jobs() -> NoReturn:
    """Run jobs from standard input until it closes."""
    message_stream, write_lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # What a library prints must not corrupt the messages.

    def send_message(message: object) -> None:
        with write_lock, suppress(OSError):  # A broken pipe means that standard input has closed too.
            message_stream.write(pickle.dumps(message))
            message_stream.flush()

    logger = logging.getLogger("offlang")
    logger.handlers, logger.propagate = [_ForwardingHandler(send_message)], False
    logger.setLevel(logging.INFO)
    payloads: SimpleQueue[bytes] = SimpleQueue()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=_read_payloads, args=(payloads,), daemon=True).start()
        while True:
            payload = payloads.get()
            try:
                with progress.use_listener(lambda fraction: send_message(float(fraction))):
                    send_message(run_job(pickle.loads(payload)))
            except Exception as error:
                send_message(_make_picklable(error))
    finally:
        _exit_with_children()


class _ForwardingHandler(logging.Handler):
    def __init__(self, send_message: Callable[[LogMessage], None]) -> None:
        super().__init__()
        self._send_message = send_message

    def emit(self, record: logging.LogRecord) -> None:
        self._send_message(LogMessage(record.levelno, record.getMessage()))


def _read_payloads(payloads: SimpleQueue[bytes]) -> NoReturn:
    """Jobs stay pickled here, so that the main thread imports their modules and reports any error in doing so."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            payloads.put(pickle.load(sys.stdin.buffer))
    if os.name == "posix":
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(CLEANUP_TIMEOUT_SECONDS)
    _exit_with_children()


def _make_picklable(error: Exception) -> Exception:
    """Return `error` with its traceback as a note, or a `RuntimeError` if it does not survive pickling."""
    note = f"In the worker process:\n{''.join(traceback.format_exception(error))}"
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


def _exit_with_children() -> NoReturn:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)
