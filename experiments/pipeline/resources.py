"""The cores and memory that this process may use."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import joblib
import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")

# (limit file, usage file, key in memory.stat of the page cache, which the kernel reclaims before it kills a process)
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.high", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


@dataclass(frozen=True)
class Resources:
    core_count: int
    memory_bytes: float


def detect_resources() -> Resources:
    """Return the usable core count and the available memory."""
    return Resources(get_core_count(), get_available_memory())


def get_core_count() -> int:
    """Return the number of logical cores, within the CPU affinity and every cgroup quota.

    joblib reads only the root cgroup, which is a container's own but not that of a systemd unit or a batch job.
    """
    core_counts = [joblib.cpu_count()]
    for directory in _iter_cgroup_directories("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No quota is "max" in cgroup v2, and -1 in v1.
                quota, period = (int(value) for name in names for value in (directory / name).read_text().split())
                if quota > 0:
                    core_counts.append(math.ceil(quota / period))
    return min(core_counts)


def get_available_memory() -> int:
    """Return the bytes that new processes can allocate without swapping and without exceeding a cgroup limit."""
    available_bytes = [psutil.virtual_memory().available]
    for directory in _iter_cgroup_directories("memory"):
        for limit_name, usage_name, cache_keys in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                limit, usage = (int((directory / name).read_text()) for name in (limit_name, usage_name))
                statistics = dict(line.split() for line in (directory / "memory.stat").read_text().splitlines())
                available_bytes.append(limit - usage + sum(int(statistics.get(key, 0)) for key in cache_keys))
    return max(min(available_bytes), 0)


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and its ancestors, in the v2 hierarchy and the v1 hierarchy of `controller`."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
            cgroup = PurePosixPath(path.lstrip("/"))
            yield from (mount / ancestor for ancestor in (cgroup, *cgroup.parents))
