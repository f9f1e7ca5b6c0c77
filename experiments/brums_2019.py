"""BRUMS at HASOC 2019: six fastText networks and BERT, on English, German and Hindi."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from brums.catalogue import NETWORKS
from experiments.pipeline import command
from experiments.pipeline.experiment import SHARED_STAGE_MODULES, Entry, Experiment
from experiments.plans.brums import plan_language
from experiments.reporting import published_scores
from experiments.reporting.results import ResultRecord

LANGUAGES = ("en", "de", "hi")
MODELS = (*NETWORKS, "bert")


def add_arguments(parser: ArgumentParser) -> None:
    """Add this experiment's options to `parser`."""
    parser.add_argument("--lang", choices=[*LANGUAGES, "all"], help="default: all; de in a demo")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME", help=", ".join(MODELS))
    parser.add_argument(
        "--vectors",
        default="corpus",
        metavar="{corpus,wiki,FILE}",
        help="train word vectors on the training split (default), download the paper's, or read a .vec or .bin file",
    )


def get_languages(options: Namespace) -> Sequence[str]:
    """Return the language codes that `options` select."""
    language = options.lang or ("de" if options.demo else "all")
    return LANGUAGES if language == "all" else [language]


def get_directory_suffixes(options: Namespace) -> list[str]:
    """Return the languages and any pretrained vectors in `options`, for the output directory's name."""
    return [*get_languages(options), *([] if options.vectors == "corpus" else [Path(options.vectors).stem])]


def is_selected(options: Namespace, record: ResultRecord) -> bool:
    """Return whether `options` select the language and model of `record`."""
    return record["dataset"].removeprefix("hasoc2019-") in get_languages(options) and record["model"] in options.models


def plan_entries(options: Namespace, seed: int) -> list[Entry]:
    """Return an entry with `seed` for each language and model that `options` select."""
    return [entry for language in get_languages(options) for entry in plan_language(options, language, seed)]


EXPERIMENT = Experiment(
    "brums-2019",
    "BRUMS (HASOC 2019)",
    (*SHARED_STAGE_MODULES, "brums"),
    published_scores.BRUMS,
    add_arguments,
    get_directory_suffixes,
    is_selected,
    plan_entries,
)


def main(arguments: Sequence[str] | None = None) -> int:
    return command.main(EXPERIMENT, arguments)


if __name__ == "__main__":
    sys.exit(main())
