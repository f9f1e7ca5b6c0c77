"""Stage functions for worker processes, which import this module instead of a test module and its dependencies."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from common import progress
from common.errors import DivergedError


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def write_pid(output_directory, name, **inputs):
    (output_directory / "pid").write_text(str(os.getpid()))


def exchange_markers(output_directory, create_path=None, wait_path=None, **inputs):
    if create_path:
        Path(create_path).touch()
    if wait_path:
        wait_until(lambda: os.path.exists(wait_path))


def report_progress(output_directory):
    print("A library writes to standard output.")
    progress.report_fraction(0.25)
    logging.getLogger("offlang").info("attempt %d of %d", 2, 3)
    progress.report_fraction(1)


def simulate_failure(output_directory, mode):
    class LocalError(Exception):
        pass

    if mode == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if mode == "exit":
        os._exit(3)
    raise DivergedError if mode == "diverge" else LocalError("cannot be pickled")


def block_with_child(output_directory, pid_path, interruptible):
    if not interruptible:  # like a long call into native code
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    with open(pid_path, "w") as file:
        file.write(f"{os.getpid()} {child.pid}\n")
    time.sleep(600)


def write_thread_counts(output_directory):
    import jax.numpy as jnp
    import joblib
    import tensorflow as tf
    import threadpoolctl

    float(tf.matmul(tf.ones((512, 512)), tf.ones((512, 512)))[0, 0])
    float((jnp.ones((512, 512)) @ jnp.ones((512, 512)))[0, 0])
    thread_names = [path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")]
    counts = {
        "blas": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
        "joblib": joblib.cpu_count(),
        "xla": sum("XLAEigen" in name for name in thread_names),
        "tensorflow_inter_op": thread_names.count("tf_Compute"),
    }
    (output_directory / "counts.json").write_text(json.dumps(counts))
