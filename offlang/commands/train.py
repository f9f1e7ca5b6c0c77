"""Train a model on labelled comments, evaluate it on a holdout split, and save it."""

from argparse import ArgumentParser
from typing import Any

import offlang
from common.seeds import DEFAULT_SEED
from offlang.commands import arguments
from offlang.methods.overrides import parse_assignment
from offlang.methods.registry import DEFAULT_METHOD
from offlang.report import scorecard, terminal, training_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    add_argument("--out", required=True, metavar="MODEL", help="the output directory")
    add_argument(
        "--method", default=DEFAULT_METHOD, metavar="NAME", help=f"see `offlang methods` (default: {DEFAULT_METHOD})"
    )
    add_argument("--positive", nargs="+", action="extend", metavar="LABEL", help="the positive (offensive) labels")
    add_argument(
        "--target-precision",
        type=float,
        metavar="P",
        help="choose the threshold that maximizes recall at this precision, with 95%% confidence",
    )
    add_argument(
        "--identity-terms", metavar="FILE", help="names of groups, one per line, whose mention alone is not offensive"
    )
    add_argument(
        "--no-identity-examples",
        dest="identity_examples",
        action="store_false",
        help="add no training examples that mention groups",
    )
    add_argument(
        "--corrections",
        metavar="FILE",
        help="labelled comments to add, whose labels override those of their duplicates",
    )
    add_argument(
        "--checkpoint",
        metavar="NAME",
        help="a transformer's base checkpoint: a Hugging Face model ID or directory, or a saved model",
    )
    add_argument("--vectors", metavar="FILE", help="a network's fastText vectors, .vec or .bin (default: train them)")
    add_argument(
        "--set",
        dest="settings",
        nargs="+",
        action="extend",
        type=parse_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="override a setting, such as epochs=2",
    )
    add_argument("--seed", type=int, default=DEFAULT_SEED, metavar="N")
    arguments.add_json_option(parser)
    arguments.add_file_options(parser)


def run_command(files: list[str], out: str, settings: list[tuple[str, str]], as_json: bool, **options: Any) -> None:
    with terminal.show_progress_bar("Training"):
        description = offlang.train(files, out=out, settings=dict(settings), **options).description_
    if as_json:
        terminal.print_json(description)
    else:
        scorecard.show_training(description)
    logged_warning = training_notices.format_unsupported_precision_notice(description)
    for warning in scorecard.collect_warnings(description):
        if warning != logged_warning:
            terminal.messages.print(terminal.escape_control_characters(warning))
    terminal.messages.print(terminal.escape_control_characters(f"Saved the model to {out}"))
