"""The method `best` against the shared tasks' best entries, in four languages and three sub-tasks."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from common.errors import InputError
from experiments.pipeline import command
from experiments.pipeline.experiment import SHARED_STAGE_MODULES, Entry, Experiment
from experiments.plans.leaderboard.rows import DATASET_TASKS, MODELS, TEST_SET_MODELS
from experiments.reporting import published_scores
from experiments.reporting.overview import build_overview_tables
from experiments.reporting.results import ResultRecord
from experiments.stages.leaderboard.tasks import LABELS


def add_arguments(parser: ArgumentParser) -> None:
    """Add this experiment's options to `parser`."""
    parser.add_argument(
        "--datasets",
        nargs="+",
        choices=DATASET_TASKS,
        default=list(DATASET_TASKS),
        metavar="NAME",
        help=", ".join(DATASET_TASKS),
    )
    parser.add_argument("--task", choices=LABELS, help="a: offensive or not; b: type of offence; c: targeted or not")
    parser.add_argument(
        "--validate", action="store_true", help="run the ablation on the validation split, and use no test set"
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, metavar="NAME", help=", ".join(MODELS))


def get_directory_suffixes(options: Namespace) -> list[str]:
    """Return no suffixes: all `options` share one output directory."""
    return []


def is_selected(options: Namespace, record: ResultRecord) -> bool:
    """Return whether `options` select the data set, sub-task, model and split of `record`."""
    return (
        record["dataset"] in options.datasets
        and options.task in (None, record["task"])
        and record["model"] in (options.models or MODELS)
        and (record["split"] == "validation" or not options.validate)
    )


def get_model_names(options: Namespace) -> list[str]:
    """Return the models that `options` select, in the order of `MODELS`."""
    return [name for name in MODELS if name in (options.models or (MODELS if options.validate else TEST_SET_MODELS))]


def plan_entries(options: Namespace, seed: int) -> list[Entry]:
    """Return an entry with `seed` for each data set, sub-task and model that `options` select."""
    from experiments.plans.leaderboard.plan import LeaderboardPlan

    if not options.validate and (
        ablations := [name for name in get_model_names(options) if name not in TEST_SET_MODELS]
    ):
        raise InputError(
            f"--models {ablations[0]} is an ablation, and test sets are not used for model selection. Add --validate."
        )
    tasks = {
        name: "a" if options.demo else DATASET_TASKS[name][0] for name in DATASET_TASKS if name in options.datasets
    }
    dataset_tasks = [(name, task) for name in tasks for task in tasks[name] if options.task in (None, task)]
    if not dataset_tasks:
        scope = "the demo's sample" if options.demo else " or ".join(tasks)
        raise InputError(f"--task {options.task}: there is no sub-task {options.task.upper()} in {scope}.")
    plan = LeaderboardPlan(options, seed)
    return [
        plan.create_entry(dataset, task, model) for dataset, task in dataset_tasks for model in get_model_names(options)
    ]


EXPERIMENT = Experiment(
    "leaderboard",
    "Leaderboard (HASOC 2019 and 2020)",
    (*SHARED_STAGE_MODULES, "experiments.stages.leaderboard.tasks"),
    published_scores.BEST_ENTRIES,
    add_arguments,
    get_directory_suffixes,
    is_selected,
    plan_entries,
    build_overview=build_overview_tables,
)


def main(arguments: Sequence[str] | None = None) -> int:
    return command.main(EXPERIMENT, arguments)


if __name__ == "__main__":
    sys.exit(main())
