from types import SimpleNamespace

import pytest

from experiments.pipeline import speed


def create_clock(*sample_seconds):
    """Each sample reads the clock at its start, before its only call, and after it."""
    return iter([reading for seconds in sample_seconds for reading in (0, 0, seconds)]).__next__


def test_measure_slowdown_uses_the_fastest_sample(monkeypatch):
    monkeypatch.setattr(speed, "time", SimpleNamespace(thread_time=create_clock(0.5, 0.063, 0.1)))
    assert speed.measure_slowdown.__wrapped__() == pytest.approx(0.063 / speed.REFERENCE_COMPILE_SECONDS)


def test_measure_matmul_flops_divides_by_cpu_time(monkeypatch):
    monkeypatch.setattr(speed, "time", SimpleNamespace(process_time=create_clock(2, 0.1, 0.2)))
    monkeypatch.setattr(speed, "get_core_count", lambda: 4)
    assert speed.measure_matmul_flops.__wrapped__("float32") == pytest.approx(2 * 1024 * 768 * 3072 / 0.1)
