"""The definition of an experiment, and the checkpoint helpers that its plans share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common.errors import InputError
from common.training.backend import start_quietly
from common.transformer.settings import FineTuningConfig
from experiments.pipeline.accelerator import get_gpu_names
from experiments.pipeline.stage import Stage
from experiments.reporting.published import PublishedScores
from experiments.reporting.results import ResultRecord
from offlang.report.report_table import ReportTable

# Stage functions in other modules call these, so they belong in the cache key of every experiment.
SHARED_STAGE_MODULES = ("common", "experiments.stages.estimators", "experiments.stages.scoring")


@dataclass(frozen=True)
class Entry:
    """One model on one data set and sub-task. It gives one result record per evaluation split.

    Attributes:
        dataset: The name of the data set.
        model: The name of the model.
        labels: The class labels, in the order of the confusion matrix.
        stage: The stage that writes the model's predictions.
        settings: The hyperparameters, `splits` and `seed`. The keys are written to `results.json`.
        setup: The checkpoint, word vectors or text cleaning. The keys are written to `results.json`.
        departures: How `setup` differs from the paper's.
        overrides: The settings that `--set` changed.
        check_requirements: Raises `InputError` if a checkpoint or library is unusable.
        task: The sub-task: "a", "b" or "c".
    """

    dataset: str
    model: str
    labels: tuple[str, ...]
    stage: Stage
    settings: dict[str, Any]
    setup: dict[str, Any]
    departures: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)
    check_requirements: Callable[[], None] = lambda: None
    task: str = "a"

    @property
    def full_setup(self) -> dict[str, Any]:
        """`setup` with the overrides. It identifies a record, so a modified one never replaces an unmodified one."""
        return {**self.setup, "set": self.overrides} if self.overrides else self.setup


@dataclass(frozen=True)
class Experiment:
    """The metadata and callbacks of one experiment's command.

    Attributes:
        name: The name of its recorded results, and the prefix of its default output directory.
        title: The heading of its plan and report.
        packages: The packages and modules whose source is part of every cache key.
        published: The published scores to compare with.
        add_arguments: Adds its own options to the parser.
        get_directory_suffixes: Returns the option-dependent suffixes of the default output directory.
        is_selected: Returns whether the options select a recorded result.
        plan_entries: Returns the entries for the options and one seed, cheapest first.
        prepare_run: Checks any other requirement. In a demo it may change the options instead, and then returns True.
        finish_entry: Receives each completed entry with its predictions.
        build_overview: Returns tables that span the data sets. Its flag asks for tables that fit a terminal.
    """

    name: str
    title: str
    packages: tuple[str, ...]
    published: PublishedScores
    add_arguments: Callable[[ArgumentParser], None]
    get_directory_suffixes: Callable[[Namespace], list[str]]
    is_selected: Callable[[Namespace, ResultRecord], bool]
    plan_entries: Callable[[Namespace, int], list[Entry]]
    prepare_run: Callable[[Namespace], bool] = lambda options: False
    finish_entry: Callable[[Namespace, Entry, dict[str, Any]], None] = lambda options, entry, predictions: None
    build_overview: Callable[[Sequence[ResultRecord], bool], list[ReportTable]] = lambda records, narrow: []


def choose_checkpoint(checkpoints_by_size: dict[str, str], options: Namespace) -> tuple[str, list[str]]:
    """Return the checkpoint that `options` select from `checkpoints_by_size`, and its departures from the paper."""
    size, paper_checkpoint = options.size, checkpoints_by_size["paper"]
    if size == "auto" and not options.checkpoint:
        sizes_differ = paper_checkpoint != checkpoints_by_size["base"]
        size = "paper" if not options.demo and sizes_differ and get_gpu_names() else "base"
    checkpoint = options.checkpoint or checkpoints_by_size[size]
    return checkpoint, [] if checkpoint == paper_checkpoint else [f"the paper used {paper_checkpoint}"]


def resolve_checkpoint_path(checkpoint: str) -> str:
    """Return a local `checkpoint` as an absolute path, since a worker may have a different working directory."""
    return str(Path(checkpoint).resolve()) if Path(checkpoint).is_dir() else checkpoint


def check_checkpoint(name: str, layer_counts: list[int | None], requires_masked_lm_head: bool = False) -> None:
    """Raise `InputError` unless the checkpoint supports a sequence of training steps.

    Args:
        name: A Hugging Face model name or a directory.
        layer_counts: The `layers` setting of each step, in order.
        requires_masked_lm_head: Whether a step is masked language modelling.
    """
    from common.transformer.checkpoint import Checkpoint

    checkpoint = Checkpoint.find(name)
    checkpoint.check()
    if requires_masked_lm_head:
        checkpoint.check_masked_lm_head()
    block_counts = [checkpoint.resolve_block_count(count) for count in layer_counts]
    if any(count and count > min(block_counts[:step]) for step, count in enumerate(layer_counts) if step):
        raise InputError(f"`layers` must not increase from one training step to the next. Received: {layer_counts}")


def get_fine_tuning_fingerprint(checkpoint: str, settings: FineTuningConfig) -> list[str]:
    """Return the digest of the files of `checkpoint`, and the precision that `settings` resolve to on this device."""
    start_quietly()
    from common.training import devices
    from common.transformer.checkpoint import Checkpoint

    return [Checkpoint.find(checkpoint).compute_digest(), devices.resolve_precision(settings.precision)]
