"""Quick measurements of one core's speed. They count CPU time, which excludes waiting for a busy core."""

import time
from collections.abc import Callable
from functools import cache

from common.training.backend import start_quietly
from experiments.pipeline.resources import get_core_count

# On the reference core, an AMD EPYC with AVX2, where the constants of `experiments.pipeline.estimates` were measured.
REFERENCE_COMPILE_SECONDS = 0.056
REFERENCE_FLOAT32_FLOPS = 70e9

# Windows counts CPU time in steps of 16 ms.
MIN_SAMPLE_SECONDS = 0.05
SAMPLE_COUNT = 3
_PROBE_SOURCE = "def function(values, scale=2):\n    return [scale * value for value in values if value]\n" * 500


@cache
def measure_slowdown() -> float:
    """Return the ratio of this core's time on scalar code to the reference core's.

    The probe compiles Python source. A tight loop depends more on a sibling hyperthread's load than stages do.
    """
    return _time_call(lambda: compile(_PROBE_SOURCE, "<probe>", "exec"), time.thread_time) / REFERENCE_COMPILE_SECONDS


@cache
def measure_matmul_flops(precision: str) -> float:
    """Return the FLOPs per CPU second in `precision`, on a matrix product the size of a dense layer's."""
    start_quietly()
    from keras import ops

    from common.training import devices

    dtype = devices.resolve_precision(precision).removeprefix("mixed_")
    row_count, inner_count, column_count = 256 * max(get_core_count(), 2), 768, 3072
    left, right = ops.ones((row_count, inner_count), dtype), ops.ones((inner_count, column_count), dtype)
    seconds = _time_call(lambda: float(ops.matmul(left, right)[0, 0]), time.process_time)
    return 2 * row_count * inner_count * column_count / seconds


def _time_call(function: Callable[[], object], clock: Callable[[], float]) -> float:
    """Return the seconds per call in the fastest sample, which excludes compilation."""
    samples = []
    for _ in range(SAMPLE_COUNT):
        start_time, call_count = clock(), 0
        while (elapsed_seconds := clock() - start_time) < MIN_SAMPLE_SECONDS:
            function()
            call_count += 1
        samples.append(elapsed_seconds / call_count)
    return min(samples)
