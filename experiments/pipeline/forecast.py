"""The schedule of a run's remaining stages, and the wall time of the whole run."""

from argparse import Namespace
from dataclasses import dataclass

from experiments.pipeline import accelerator, estimates
from experiments.pipeline.experiment import Entry
from experiments.pipeline.resources import detect_resources
from experiments.pipeline.runner import Runner
from experiments.pipeline.schedule import Schedule, create_schedule
from experiments.pipeline.stage import Stage, sort_topologically


@dataclass(frozen=True)
class Forecast:
    """`stage_seconds` has every remaining stage. `total_seconds` includes writing the results and the report."""

    schedule: Schedule
    stage_seconds: dict[Stage, float]
    total_seconds: float


def create_forecast(entries: list[Entry], runner: Runner, options: Namespace) -> Forecast:
    """Return the schedule and estimated time of the stages that are not cached.

    Args:
        entries: The entries to run.
        runner: A runner on which `load_cached_results` has been called for the stages of `entries`.
        options: The command-line options, for `jobs` and `scheduler`.
    """
    resources = detect_resources()
    long_costs, quick_seconds = {}, {}
    for stage in sort_topologically(*(entry.stage for entry in entries)):
        if stage in runner.results:
            continue
        if stage.estimate_cost:
            long_costs[stage] = stage.estimate_cost(runner.results[stage.inputs["data"]].directory)
        else:
            data_directory = runner.results[stage.inputs["data"]].directory if "data" in stage.inputs else None
            quick_seconds[stage] = estimates.estimate_quick_stage(stage, data_directory).get_seconds(
                resources.core_count
            )

    job_count = options.jobs
    # Processes on one GPU compete for its memory. A cluster's size is unknown, so it gets this machine's serial time.
    if not job_count and (options.scheduler or (uses_keras(entries) and accelerator.get_gpu_names())):
        job_count = 1
    schedule = create_schedule(long_costs, resources, job_count)
    long_seconds = {stage: allocation.seconds for stage, allocation in schedule.allocations.items()}
    report_seconds = estimates.estimate_report_seconds(sum(len(entry.settings["splits"]) for entry in entries))
    total_seconds = schedule.seconds + sum(quick_seconds.values()) + report_seconds
    return Forecast(schedule, quick_seconds | long_seconds, total_seconds)


def uses_keras(entries: list[Entry]) -> bool:
    """Return whether any of `entries` is a neural network or a transformer."""
    return any("checkpoint" in entry.setup or "vectors" in entry.setup for entry in entries)
