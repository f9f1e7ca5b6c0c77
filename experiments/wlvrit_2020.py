"""WLV-RIT at HASOC-Dravidian 2020: bag-of-words models and transformers, on Malayalam."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.errors import InputError
from experiments.pipeline import command
from experiments.pipeline.experiment import SHARED_STAGE_MODULES, Entry, Experiment
from experiments.pipeline.stage import Stage
from experiments.plans.wlvrit_rows import HEADLINE_VARIANT, LABELS, TABLES
from experiments.reporting import published_scores
from experiments.reporting.results import ResultRecord
from experiments.reporting.submission import check_submission, write_submission
from offlang.report import terminal
from wlvrit.settings import BASELINES
from wlvrit.variants import ENCODERS, VARIANTS

MODELS = (*BASELINES, *VARIANTS)


def add_arguments(parser: ArgumentParser) -> None:
    """Add this experiment's options to `parser`."""
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--tables",
        nargs="+",
        type=int,
        choices=TABLES,
        default=list(TABLES),
        help="1: bag of words; 2: fine-tuning and transfer; 3: majority vote; 4: averaging; 5: language modelling",
    )
    selection.add_argument(
        "--models",
        nargs="+",
        choices=MODELS,
        metavar="NAME",
        help=f"individual models: {', '.join(BASELINES)}, or an encoder followed by any of +tl, +mse or +ase, and +lm",
    )
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=ENCODERS, help="default: both")
    parser.add_argument("--no-lemmatise", dest="lemmatise", action="store_false", help="run Table 1 without WordNet")
    parser.add_argument(
        "--submit",
        type=lambda text: Path(text).expanduser(),
        metavar="FILE",
        help=f"write the predictions of {HEADLINE_VARIANT.name} for the test set, as CSV",
    )


def get_directory_suffixes(options: Namespace) -> list[str]:
    """Return a suffix for the output directory's name if `options` disable lemmatisation."""
    return [] if options.lemmatise else ["no-lemmatise"]


def get_model_names(options: Namespace) -> list[str]:
    """Return the models that `options` select, in the order of `MODELS`."""
    requested = options.models or [name for table in options.tables for name in TABLES[table]]
    allowed = [*BASELINES, *(name for name, variant in VARIANTS.items() if variant.encoder in options.encoders)]
    return [name for name in allowed if name in requested]


def is_selected(options: Namespace, record: ResultRecord) -> bool:
    """Return whether `options` select the model of `record`."""
    return record["model"] in get_model_names(options)


def plan_entries(options: Namespace, seed: int) -> list[Entry]:
    """Return an entry with `seed` for each model that `options` select."""
    from experiments.data import split_malayalam
    from experiments.plans.wlvrit import TransformerPlan

    names = get_model_names(options)
    if excluded := [name for name in options.models or () if name not in names]:
        raise InputError(f"--models includes {excluded[0]}, which --encoders {' '.join(options.encoders)} excludes.")
    if options.checkpoint and len({VARIANTS[name].encoder for name in names if name in VARIANTS}) > 1:
        raise InputError("--checkpoint replaces one encoder, but two are selected. Select one with --encoders.")
    if options.submit and (HEADLINE_VARIANT.name not in names or len(options.seeds) > 1):
        raise InputError(f"--submit needs one seed and the paper's best model: use --models {HEADLINE_VARIANT.name}.")

    dataset = "demo-ml" if options.demo else "dravidian2020-ml"
    data_stage = Stage(dataset, split_malayalam, {"dataset": dataset, "data_dir": options.data_dir}, cacheable=False)
    # The sample has no duplicates across splits, so `dev-unseen` would equal `dev`.
    splits = ["dev"] if options.demo else ["dev", "dev-unseen"]
    transformer_plan = TransformerPlan(options, seed, data_stage, splits)
    return [
        _create_baseline_entry(options, name, seed, splits, data_stage)
        if name in BASELINES
        else transformer_plan.create_entry(VARIANTS[name])
        for name in names
    ]


def _create_baseline_entry(options: Namespace, name: str, seed: int, splits: list[str], data_stage: Stage) -> Entry:
    from experiments.stages.scoring import fit_and_predict

    setup, overrides = {"lemmatise": options.lemmatise}, dict[str, Any]()
    settings = options.set.apply(name, BASELINES[name], overrides, shared=False)
    stage_settings = {"method": name, "options": {**setup, "settings": settings}, "seed": seed, "splits": splits}
    stage = Stage(f"{data_stage.name} {name}", fit_and_predict, stage_settings, {"data": data_stage})
    departures = [] if options.lemmatise else ["the paper lemmatised"]
    return Entry(data_stage.name, name, LABELS, stage, stage_settings, setup, departures, overrides)


def prepare_run(options: Namespace) -> bool:
    """Check the submission path and WordNet. Return True if a demo without WordNet had to change `options`."""
    if options.submit:
        check_submission(options.submit)
    if not options.lemmatise or not set(get_model_names(options)) & set(BASELINES):
        return False
    from wlvrit.wordnet import require_wordnet

    try:
        require_wordnet(options.data_dir)
    except InputError:
        if not options.demo:
            raise
        terminal.messages.print("WordNet is not available, so the demo skips lemmatisation.")
        options.lemmatise = False
    return not options.lemmatise


def finish_entry(options: Namespace, entry: Entry, predictions: dict[str, Any]) -> None:
    """Write the test `predictions` to `options.submit`, if that is set and `entry` is the paper's submitted model."""
    if not options.submit or entry.model != HEADLINE_VARIANT.name:
        return
    if predictions["training"]["collapsed"]:
        raise InputError(f"{entry.model} collapsed to one class, so {options.submit} is not written.")
    test = predictions["splits"]["test"]
    write_submission(options.submit, test["ids"], test["predictions"])
    split_name = "sample" if options.demo else "test"
    terminal.output.print(
        f"Predictions for the {test['n']} {split_name} comments are in {options.submit}", soft_wrap=True
    )


EXPERIMENT = Experiment(
    "wlvrit-2020",
    "WLV-RIT (HASOC 2020)",
    (*SHARED_STAGE_MODULES, "wlvrit"),
    published_scores.WLVRIT,
    add_arguments,
    get_directory_suffixes,
    is_selected,
    plan_entries,
    prepare_run,
    finish_entry,
)


def main(arguments: Sequence[str] | None = None) -> int:
    return command.main(EXPERIMENT, arguments)


if __name__ == "__main__":
    sys.exit(main())
