"""Running an experiment: plan the stages, validate every input, then train and evaluate."""

import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from common.cache import get_cache_directory
from common.errors import InputError
from common.filesystem import require_writable_directory
from common.metrics import score_predictions
from experiments.pipeline import preview, workers
from experiments.pipeline.cache import StageCache
from experiments.pipeline.experiment import Entry, Experiment
from experiments.pipeline.forecast import create_forecast
from experiments.pipeline.local_workers import LocalWorkers
from experiments.pipeline.runner import Runner
from experiments.pipeline.stage import Stage, sort_topologically
from experiments.reporting import documents, results
from experiments.reporting.console import format_score_line
from experiments.stages.scoring import load_predictions
from offlang.report import terminal


def run_experiment(experiment: Experiment, options: Namespace) -> Iterator[results.ResultRecord]:
    """Run `experiment` with the parsed command-line `options`, and yield each result record once it is saved."""
    terminal.show_notices()
    entries = _plan_all_seeds(experiment, options)
    if options.checkpoint and not any("checkpoint" in entry.setup for entry in entries):
        raise InputError(
            f"--checkpoint applies to transformer models, and these options select none. Received: {options.checkpoint}"
        )
    options.set.require_all_known()
    preview.show_plan(experiment, entries, options)
    preview.show_device(entries, options)
    if not options.dry_run:
        documents.check_report_directory(options.out)
        results.prepare_output_directory(options.out)
    cache = StageCache(_prepare_cache_directory(), experiment.packages)

    with tempfile.TemporaryDirectory(prefix="inputs-", dir=cache.directory) as scratch_directory, ExitStack() as stack:
        pool: workers.Workers | None = None
        if options.scheduler and not options.dry_run:
            pool = stack.enter_context(workers.connect_cluster(options.scheduler))
        runner = Runner(cache, Path(scratch_directory), terminal.show_progress_bar)
        # Missing data is the most common error, so the data is loaded before any checkpoint is downloaded.
        runner.load_cached_results(
            [stage for stage in sort_topologically(*(entry.stage for entry in entries)) if not stage.inputs]
        )
        if experiment.prepare_run(options):
            entries = _plan_all_seeds(experiment, options)
        entries = _select_runnable_entries(entries, runner, options.demo)
        entries_by_stage = {entry.stage: entry for entry in entries}
        runner.load_cached_results(list(entries_by_stage))
        forecast = create_forecast(entries, runner, options)
        preview.show_forecast(entries, forecast, options)
        if options.dry_run:
            return
        if forecast.schedule.job_count > 1:
            pool = stack.enter_context(closing(LocalWorkers(forecast.schedule, terminal.show_progress_bar)))

        for stage in runner.run_stages(list(entries_by_stage), pool):
            entry, predictions = entries_by_stage[stage], load_predictions(runner.results[stage].directory)
            from_cache = all(runner.results[node].from_cache for node in sort_topologically(stage) if node.cacheable)
            for split in entry.settings["splits"]:
                record = _build_record(entry, split, predictions, runner, options)
                results.save_row(options.out, record, predictions["splits"][split])
                line = format_score_line(record, experiment.published, len(options.seeds) > 1, from_cache)
                terminal.output.print(line, soft_wrap=True)
                yield record
            experiment.finish_entry(options, entry, predictions)


def _prepare_cache_directory() -> Path:
    directory = get_cache_directory() / "stages"
    require_writable_directory(directory, "Set OFFLANG_CACHE to another directory.")
    terminal.output.print(f"Completed stages are cached in {directory}", soft_wrap=True)
    return directory


def _plan_all_seeds(experiment: Experiment, options: Namespace) -> list[Entry]:
    entries = [entry for seed in options.seeds for entry in experiment.plan_entries(options, seed)]
    return sorted(entries, key=lambda entry: "checkpoint" in entry.setup)


def _select_runnable_entries(entries: list[Entry], runner: Runner, is_demo: bool) -> list[Entry]:
    """Fetch each checkpoint, and validate those that will be trained. Only a demo may skip an unusable one."""
    skipped_checkpoints = set()
    for entry in entries:
        if "checkpoint" not in entry.setup:
            entry.check_requirements()
            continue
        if entry.setup["checkpoint"] in skipped_checkpoints:
            continue
        try:
            runner.load_cached_results([entry.stage])
            if entry.stage not in runner.results:
                entry.check_requirements()
        except InputError as error:
            skipped_checkpoints.add(entry.setup["checkpoint"])
            if not is_demo or all(other.setup.get("checkpoint") in skipped_checkpoints for other in entries):
                raise
            terminal.messages.print(f"{error}\nThe demo skips the models that need this checkpoint.")
    return [entry for entry in entries if entry.setup.get("checkpoint") not in skipped_checkpoints]


def _build_record(
    entry: Entry, split: str, predictions: dict[str, Any], runner: Runner, options: Namespace
) -> results.ResultRecord:
    split_output, settings = predictions["splits"][split], dict(entry.settings)
    return {
        "dataset": entry.dataset,
        "task": entry.task,
        "model": entry.model,
        "split": split,
        **score_predictions(split_output["labels"], split_output["predictions"], entry.labels),
        "collapsed": predictions["training"].get("collapsed", False),
        "empty_texts": split_output["empty_texts"],
        "demo": options.demo,
        "setup": entry.full_setup,
        "departures": entry.departures,
        "modified": bool(entry.overrides),
        "seed": settings.pop("seed"),
        "settings": settings,
        "wall_seconds": round(runner.get_total_seconds(entry.stage), 1),
        "command": shlex.join([Path(sys.argv[0]).name, *options.arguments]),
        **_get_record_provenance(entry.stage, runner),
        "training": {**predictions["train"], **predictions["training"]},
    }


def _get_record_provenance(stage: Stage, runner: Runner) -> dict[str, Any]:
    """Report the hardware of the last training stage. A stage that only aggregates or predicts has no seed."""
    training_stage = next((node for node in reversed(sort_topologically(stage)) if "seed" in node.settings), stage)
    return {**runner.results[stage].provenance, "hardware": runner.results[training_stage].provenance["hardware"]}
