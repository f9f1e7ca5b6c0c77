import random

import pytest

from experiments.pipeline.resources import Resources
from experiments.pipeline.schedule import create_schedule
from experiments.pipeline.stage import Cost, Stage

GIGABYTE = 1e9
FOLD = Cost(40, 15, 2 * GIGABYTE, import_seconds=9)
MEMBER = Cost(200, 1800, 4 * GIGABYTE, import_seconds=15)
BERT = Cost(200, 11000, 5 * GIGABYTE, import_seconds=15)


def create_costs(cost, count=1, source=None):
    return {Stage(str(index), print, inputs={"source": source} if source else {}): cost for index in range(count)}


def get_thread_counts(schedule):
    return [allocation.thread_count for allocation in schedule.allocations.values()]


def test_schedule_time_includes_one_import_per_worker():
    schedule = create_schedule(create_costs(FOLD, 30), Resources(2, 20 * GIGABYTE))
    assert (schedule.job_count, get_thread_counts(schedule)) == (2, [1] * 30)
    assert schedule.seconds == 9 + 15 * 55


@pytest.mark.parametrize(
    ("core_count", "gigabytes", "stage_count", "expected_job_count", "expected_thread_count"),
    [(8, 64, 24, 8, 1), (8, 17, 24, 4, 2), (8, 7, 24, 1, 8), (8, 1, 24, 1, 8), (12, 64, 3, 3, 4), (1, 64, 24, 1, 1)],
)
def test_cores_memory_and_stage_count_limit_the_jobs(
    core_count, gigabytes, stage_count, expected_job_count, expected_thread_count
):
    schedule = create_schedule(create_costs(MEMBER, stage_count), Resources(core_count, gigabytes * GIGABYTE))
    assert schedule.job_count == expected_job_count
    assert get_thread_counts(schedule) == [expected_thread_count] * stage_count


def test_schedule_gives_a_dominant_last_stage_every_core():
    vectors = create_costs(Cost(2, 260, GIGABYTE, min_thread_count=10))
    costs = vectors | create_costs(FOLD, 30, *vectors) | create_costs(BERT)
    schedule = create_schedule(costs, Resources(2, 20 * GIGABYTE))
    assert list(schedule.allocations) == list(costs)
    assert get_thread_counts(schedule) == [2, *[1] * 30, 2]


def test_schedule_gives_every_core_to_stages_that_cannot_overlap():
    english = create_costs(MEMBER)
    schedule = create_schedule(english | create_costs(Cost(800, 1200), 3, *english), Resources(2, 20 * GIGABYTE))
    assert get_thread_counts(schedule) == [2, 1, 1, 2]


def test_schedule_starts_the_longest_serial_stage_first():
    long_stage = create_costs(Cost(100))
    schedule = create_schedule(create_costs(Cost(10), 30) | long_stage, Resources(4, GIGABYTE))
    assert next(iter(schedule.allocations)) in long_stage
    assert schedule.seconds == 100


@pytest.mark.parametrize("job_count", [None, 2])
def test_schedule_runs_a_chain_in_the_calling_process(job_count):
    first = create_costs(MEMBER)
    schedule = create_schedule(first | create_costs(MEMBER, 1, *first), Resources(8, 64 * GIGABYTE), job_count)
    assert (schedule.job_count, get_thread_counts(schedule)) == (1, [8, 8])


def test_schedule_uses_slower_workers_only_on_request():
    costs, resources = create_costs(Cost(3, import_seconds=9), 2), Resources(2, GIGABYTE)
    default, requested = create_schedule(costs, resources), create_schedule(costs, resources, 2)
    assert [(default.job_count, default.seconds), (requested.job_count, requested.seconds)] == [(1, 6), (2, 12)]


@pytest.mark.parametrize(("job_count", "expected_thread_count"), [(1, 4), (2, 2), (6, 1)])
def test_explicit_job_count_overrides_cores_and_memory(job_count, expected_thread_count):
    schedule = create_schedule(create_costs(FOLD, 12), Resources(4, GIGABYTE), job_count)
    assert (schedule.job_count, get_thread_counts(schedule)) == (job_count, [expected_thread_count] * 12)


def test_warmup_counts_once_per_process():
    costs, resources = create_costs(Cost(10, warmup_seconds=40), 4), Resources(2, GIGABYTE)
    assert [create_schedule(costs, resources, job_count).seconds for job_count in (1, 2)] == [80, 60]


def test_empty_schedule_takes_zero_seconds():
    assert create_schedule({}, Resources(2, GIGABYTE)).seconds == 0


@pytest.mark.parametrize("seed", range(40))
def test_random_schedule_is_no_slower_than_serial_and_respects_the_limits_in_any_completion_order(seed):
    generator, costs = random.Random(seed), {}
    for _ in range(generator.randint(1, 25)):
        source = generator.choice([None, *costs])
        costs |= create_costs(generator.choice([FOLD, MEMBER, BERT]), generator.randint(1, 3), source)
    resources = Resources(generator.choice([2, 3, 16]), generator.choice([5, 12, 64]) * GIGABYTE)
    schedule = create_schedule(costs, resources)
    assert schedule.seconds <= create_schedule(costs, resources, 1).seconds

    running, completed = [], set()
    while len(completed) < len(costs):
        pending = [stage for stage in costs if stage not in completed and stage not in running]
        ready = [stage for stage in pending if {*stage.inputs.values()} <= completed]
        running += schedule.select_stages(ready, running)
        assert 1 <= len(running) <= schedule.job_count
        assert sum(schedule.allocations[stage].thread_count for stage in running) <= resources.core_count
        assert sum(costs[stage].memory_bytes for stage in running) <= resources.memory_bytes
        completed.add(running.pop(generator.randrange(len(running))))
