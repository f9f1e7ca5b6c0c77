"""Choosing the start order and the thread count of each long stage, by simulating the run."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from experiments.pipeline.resources import Resources
from experiments.pipeline.stage import Cost, Stage, sort_topologically

# Estimates are rough, so a schedule replaces a simpler one only if it takes at most this fraction of its time.
MAX_TIME_RATIO = 0.95


@dataclass(frozen=True)
class Allocation:
    """One stage's threads and memory, and its estimated wall time, excluding process startup."""

    thread_count: int
    memory_bytes: float
    seconds: float

    def can_reuse_process(self, previous: "Allocation") -> bool:
        """A process cannot change its thread count, and does not return all the memory of its `previous` stage."""
        return self.thread_count == previous.thread_count and self.memory_bytes >= previous.memory_bytes


@dataclass(frozen=True)
class Schedule:
    """A simulated run.

    Attributes:
        allocations: The stages that have an `estimate`, in the order in which they start.
        job_count: The most stages that run at a time. With 1, they run in the calling process.
        limits: The total cores and memory that the running stages may use.
        seconds: The total wall time.
    """

    allocations: dict[Stage, Allocation]
    job_count: int
    limits: Resources
    seconds: float

    def select_stages(self, ready: Collection[Stage], running: Collection[Stage]) -> list[Stage]:
        """Return the `ready` stages that fit beside the `running` ones, in start order and without backfilling."""
        active = [self.allocations[stage] for stage in running]
        selected = []
        for stage in (stage for stage in self.allocations if stage in ready):
            active.append(self.allocations[stage])
            if not _fits_limits(active, self.job_count, self.limits):
                break
            selected.append(stage)
        return selected


def create_schedule(costs: Mapping[Stage, Cost], resources: Resources, job_count: int | None = None) -> Schedule:
    """Return the fastest of a serial run, a parallel one in the given order, and one with the critical path first.

    Args:
        costs: The long stages to run, each after its inputs.
        resources: The available cores and memory.
        job_count: The user's limit on concurrent stages. It overrides the limits on cores and memory, and rules out
            the serial run unless it is 1 or no two stages can overlap.
    """
    serial = _simulate_serial(costs, resources)
    if job_count == 1 or len(costs) < 2:
        return serial
    limits = Resources(max(resources.core_count, job_count), math.inf) if job_count else resources
    simulator = _Simulator(costs, limits, job_count or resources.core_count, resources.core_count)
    parallel = [simulator.simulate_run(order) for order in (list(costs), simulator.sort_by_critical_path())]
    parallel = [schedule for schedule in parallel if schedule.job_count > 1]
    best, *candidates = parallel if job_count and parallel else [serial, *parallel]
    for candidate in candidates:
        if candidate.seconds <= MAX_TIME_RATIO * best.seconds:
            best = candidate
    return best


def _simulate_serial(costs: Mapping[Stage, Cost], resources: Resources) -> Schedule:
    allocations = {stage: _allocate_threads(cost, resources.core_count) for stage, cost in costs.items()}
    warmup_seconds = max((cost.warmup_seconds for cost in costs.values()), default=0)
    seconds = warmup_seconds + sum(allocation.seconds for allocation in allocations.values())
    return Schedule(allocations, 1, resources, seconds)


def _allocate_threads(cost: Cost, thread_count: int) -> Allocation:
    return Allocation(thread_count, cost.memory_bytes, cost.get_seconds(thread_count))


def _fits_limits(allocations: Collection[Allocation], job_count: int, limits: Resources) -> bool:
    """A single stage always fits, even if it exceeds `limits`."""
    return len(allocations) == 1 or (
        len(allocations) <= job_count
        and sum(allocation.thread_count for allocation in allocations) <= limits.core_count
        and sum(allocation.memory_bytes for allocation in allocations) <= limits.memory_bytes
    )


class _RunningStage(NamedTuple):
    stage: Stage
    allocation: Allocation
    remaining_seconds: float


class _Simulator:
    """List scheduling in which a stage's fraction of the cores is its fraction of the work that can overlap with it.

    So many similar stages get one thread each, and a stage that dominates the rest of the run gets every core.
    """

    def __init__(self, costs: Mapping[Stage, Cost], limits: Resources, job_count: int, max_thread_count: int) -> None:
        self.costs = costs
        self.limits = limits
        self.job_count = job_count
        self.max_thread_count = max_thread_count
        self.ancestors = {
            stage: {source for source in sort_topologically(stage)[:-1] if source in costs} for stage in costs
        }
        self.descendants = {stage: {other for other in costs if stage in self.ancestors[other]} for stage in costs}
        self.work_seconds = {stage: cost.get_seconds(1) for stage, cost in costs.items()}

    def sort_by_critical_path(self) -> list[Stage]:
        path_seconds: dict[Stage, float] = {}
        for stage in reversed(list(self.costs)):
            longest_tail = max((path_seconds[other] for other in self.descendants[stage]), default=0)
            path_seconds[stage] = self.work_seconds[stage] + longest_tail
        return sorted(self.costs, key=lambda stage: -path_seconds[stage])

    def simulate_run(self, order: list[Stage]) -> Schedule:
        pending, completed = list(order), set[Stage]()
        allocations: dict[Stage, Allocation] = {}
        end_times: dict[Stage, float] = {}
        idle_allocation: Allocation | None = None
        now, peak_job_count = 0.0, 1
        while pending or end_times:
            for stage in [stage for stage in pending if self.ancestors[stage] <= completed]:
                running = [_RunningStage(other, allocations[other], end - now) for other, end in end_times.items()]
                if not (allocation := self._choose_allocation(stage, pending, running)):
                    break
                cost, startup_seconds = self.costs[stage], 0.0
                if idle_allocation and allocation.can_reuse_process(idle_allocation):
                    idle_allocation = None
                else:
                    startup_seconds = cost.import_seconds + cost.warmup_seconds
                pending.remove(stage)
                allocations[stage], end_times[stage] = allocation, now + startup_seconds + allocation.seconds
            peak_job_count = max(peak_job_count, len(end_times))
            stage = min(end_times, key=end_times.__getitem__)
            now, idle_allocation = end_times.pop(stage), allocations[stage]
            completed.add(stage)
        return Schedule(allocations, peak_job_count, self.limits, now)

    def _choose_allocation(self, stage: Stage, pending: list[Stage], running: list[_RunningStage]) -> Allocation | None:
        """Return None if `stage` has to wait, or ends sooner by waiting."""
        cost = self.costs[stage]
        target = _allocate_threads(cost, self._get_target_thread_count(stage, pending, running))
        active = [item.allocation for item in running]
        if _fits_limits([*active, target], self.job_count, self.limits):
            return target

        free_core_count = self.limits.core_count - sum(allocation.thread_count for allocation in active)
        if not cost.min_thread_count <= free_core_count < target.thread_count:
            return None
        reduced = _allocate_threads(cost, free_core_count)
        if not _fits_limits([*active, reduced], self.job_count, self.limits):
            return None
        for _, allocation, remaining_seconds in sorted(running, key=lambda item: item.remaining_seconds):
            free_core_count += allocation.thread_count
            if free_core_count >= target.thread_count and remaining_seconds + target.seconds < reduced.seconds:
                return None
        return reduced

    def _get_target_thread_count(self, stage: Stage, pending: list[Stage], running: list[_RunningStage]) -> int:
        cost, core_count = self.costs[stage], self.limits.core_count
        overlapping_seconds = sum(self.work_seconds[other] for other in pending if other not in self.descendants[stage])
        for other, allocation, remaining_seconds in running:
            remaining_fraction = remaining_seconds / allocation.seconds if remaining_seconds < allocation.seconds else 1
            overlapping_seconds += remaining_fraction * self.work_seconds[other]
        threads_by_work = (
            round(core_count * self.work_seconds[stage] / overlapping_seconds) if overlapping_seconds else 1
        )
        # Where the job limit or the memory admits few stages at a time, those divide all the cores.
        concurrent_count = min(self.job_count, max(self.limits.memory_bytes / max(cost.memory_bytes, 1), 1))
        threads_by_limits = core_count // int(concurrent_count)
        return min(max(threads_by_work, threads_by_limits, cost.min_thread_count), self.max_thread_count)
