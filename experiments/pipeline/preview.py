"""The output that precedes training: the models, the device, the stages and their estimated time."""

import time
from argparse import Namespace

from rich import box
from rich.padding import Padding
from rich.table import Table

from experiments.pipeline import accelerator
from experiments.pipeline.experiment import Entry, Experiment
from experiments.pipeline.forecast import Forecast, uses_keras
from experiments.pipeline.resources import get_core_count
from experiments.pipeline.stage import Stage, sort_topologically
from experiments.reporting import glossary
from experiments.reporting.published import get_dataset_task
from experiments.reporting.tables import describe_setup
from offlang.report import terminal


def show_plan(experiment: Experiment, entries: list[Entry], options: Namespace) -> None:
    """Print the `entries` of `experiment`, grouped by setup, with the seeds in `options`."""
    prefix = "Demo of" if options.demo else "Plan for"
    terminal.output.print(f"{prefix} {experiment.title}, seed {', '.join(map(str, options.seeds))}", style="bold")
    models_by_setup: dict[tuple[str, str], dict[str, None]] = {}
    for entry in entries:
        models_by_setup.setdefault((get_dataset_task(vars(entry)), describe_setup(entry.full_setup)), {})[
            entry.model
        ] = None
    datasets_by_models: dict[tuple[str, str], list[str]] = {}
    for (dataset_task, setup), models in models_by_setup.items():
        datasets_by_models.setdefault((setup, ", ".join(models)), []).append(dataset_task)
    for (setup, model_list), dataset_tasks in datasets_by_models.items():
        terminal.output.print(Padding.indent(f"{', '.join(dataset_tasks)}, {setup}:", 2), Padding.indent(model_list, 4))
    for note in glossary.define_terms(entry.model for entry in entries):
        terminal.output.print(note)


def show_device(entries: list[Entry], options: Namespace) -> None:
    """Print the device that `entries` will train on under `options`, and warn of a GPU that Keras cannot use."""
    if options.scheduler:
        terminal.output.print(f"Device: the workers of the cluster at {options.scheduler}", soft_wrap=True)
        return
    gpu_names = accelerator.get_gpu_names() if uses_keras(entries) else []
    terminal.output.print(f"Device: {accelerator.describe_device(gpu_names, get_core_count())}", soft_wrap=True)
    if (
        uses_keras(entries)
        and not gpu_names
        and (warning := accelerator.diagnose_unused_gpu(accelerator.get_backend()))
    ):
        terminal.messages.print(warning)


def show_forecast(entries: list[Entry], forecast: Forecast, options: Namespace) -> None:
    """Print the stage counts of `entries` and the time in `forecast`. With `options.dry_run`, list the stages."""
    seeds = {
        stage: entry.settings["seed"]
        for entry in entries
        for stage in sort_topologically(entry.stage)
        if stage.cacheable
    }
    total_seconds, job_count = forecast.total_seconds, forecast.schedule.job_count
    if options.dry_run:
        table = Table("stage", "seed", "state", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for stage, seed in seeds.items():
            table.add_row(stage.name, str(seed), _describe_state(stage, forecast))
        terminal.output.print(table)
        # The real command repeats this one's imports and checks. CPU time excludes downloads, which it does not repeat.
        total_seconds += time.process_time()

    pending_count = len(forecast.stage_seconds)
    line = f"Stages: {len(seeds) - pending_count} cached, {pending_count} to run."
    if pending_count:
        line += f" Estimated time: {terminal.format_duration(total_seconds)} on this machine"
        line += f", up to {job_count} at a time." if job_count > 1 else ", one at a time."
    terminal.output.print(f"{line}\n", soft_wrap=True)


def _describe_state(stage: Stage, forecast: Forecast) -> str:
    if stage not in forecast.stage_seconds:
        return "cached"
    seconds, allocation = forecast.stage_seconds[stage], forecast.schedule.allocations.get(stage)
    state = f"to run, about {terminal.format_duration(seconds)}" if seconds >= 1 else "to run, under 1 s"
    if allocation and forecast.schedule.job_count > 1:
        state += f" on {allocation.thread_count} {'thread' if allocation.thread_count == 1 else 'threads'}"
    return state
