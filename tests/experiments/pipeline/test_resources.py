from types import SimpleNamespace

import pytest

from experiments.pipeline import resources
from experiments.pipeline.resources import Resources

V1_MEMBERSHIP = "4:memory:/batch/job\n3:cpu,cpuacct:/batch/job\n2:pids:/other\n"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, Resources(16, 1000)),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max", "memory.current": "5"}, Resources(16, 1000)),
        (
            "0::/batch/job\n",
            {
                "batch/job/cpu.max": "250000 100000",
                "batch/cpu.max": "800000 100000",
                "batch/job/memory.max": "max",
                "batch/memory.max": "600",
                "batch/memory.current": "500",
                "batch/memory.stat": "anon 200\nactive_file 100\ninactive_file 200\n",
            },
            Resources(3, 400),
        ),
        ("0::/\n", {"memory.high": "300", "memory.current": "350", "memory.stat": "anon 350\n"}, Resources(16, 0)),
        ("0::/\n", {"memory.max": "9000", "memory.current": "10", "memory.stat": "anon 10\n"}, Resources(16, 1000)),
        (
            V1_MEMBERSHIP,
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/batch/cpu.cfs_quota_us": "400000",
                "cpu/batch/cpu.cfs_period_us": "100000",
                # A container sees its own cgroup at the mount point, under the host's path.
                "memory/memory.limit_in_bytes": "800",
                "memory/memory.usage_in_bytes": "300",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50\n",
            },
            Resources(4, 550),
        ),
    ],
)
def test_detect_resources_applies_the_lowest_limit(tmp_path, monkeypatch, membership, files, expected):
    for name, content in {**files, **({"membership": membership} if membership else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources.joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    assert resources.detect_resources() == expected


def test_cpu_affinity_limits_the_core_count(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0}, raising=False)
    assert resources.get_core_count() == 1
