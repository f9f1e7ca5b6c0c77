import sys

import pytest

from benchmarks.interleaving import BenchmarkProcess, run_interleaved

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")

PROGRAM = """
import json, sys, time
allocation = b"x" * int(sys.argv[1])
for fraction in sys.argv[2:]:
    print(fraction, flush=True)
    time.sleep(0.01)
print(json.dumps({"report_count": len(sys.argv) - 2}), flush=True)
"""


def create_process(byte_count, *fractions):
    return BenchmarkProcess([sys.executable, "-c", PROGRAM, str(byte_count), *map(str, fractions)], {})


def test_run_interleaved_records_result_and_memory_per_process():
    run_interleaved(large := create_process(200_000_000, -0.5, 0, 0.5, 1), small := create_process(0, 0, 1))
    assert (large.result, small.result) == ({"report_count": 4}, {"report_count": 2})
    assert small.peak_bytes < 200_000_000 < large.peak_bytes
    assert 0 < large.timed_seconds < large.wall_seconds


def test_run_interleaved_exits_with_stderr_of_failed_process():
    failing_process = BenchmarkProcess([sys.executable, "-c", "raise OSError('no such checkpoint')"], {})
    with pytest.raises(SystemExit, match="no such checkpoint"):
        run_interleaved(create_process(0, 0, 1), failing_process)
