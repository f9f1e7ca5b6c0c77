"""Starting Keras's backend: without its startup logs, and in one process only."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from common.errors import InputError
from common.garbage_collection import pause_garbage_collection

_redirect_lock = threading.RLock()


@cache
def start_quietly() -> None:
    """Import Keras and discover the devices, with stderr suppressed. Call it before anything else imports Keras."""
    with suppress_stderr(), pause_garbage_collection():
        from common.training import devices

        devices.get_gpu_names()
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


def require_unforked_runtime() -> None:
    """Raise an `InputError` in a process that was forked after its parent called this. Call it before using Keras.

    A fork does not copy the backend's thread pools, so the child's first computation would wait forever.
    """
    if _get_runtime_process_id() != os.getpid():
        raise InputError(
            "This process was forked after a Keras model was loaded or trained, and the backend would hang in it. "
            'Load the model after the fork (for Gunicorn, without --preload), or use the "spawn" start method.'
        )


@cache
def _get_runtime_process_id() -> int:
    """Return the id of the process that called this first. A forked child inherits the cached value."""
    return os.getpid()


@contextmanager
def suppress_stderr() -> Iterator[None]:
    """Redirect file descriptor 2 to the null device. Some C++ libraries write to it regardless of the log level."""
    sys.stderr.flush()
    with _redirect_lock, open(os.devnull, "w") as null_device:
        original_descriptor = os.dup(2)
        try:
            os.dup2(null_device.fileno(), 2)
            yield
        finally:
            os.dup2(original_descriptor, 2)
            os.close(original_descriptor)
