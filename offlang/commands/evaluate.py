"""Evaluate a model on a labelled file."""

from argparse import ArgumentParser
from typing import Any

import offlang
from offlang.commands import arguments
from offlang.report import scorecard, terminal


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument("file", metavar="FILE", help=arguments.FILE_HELP)
    arguments.add_json_option(parser)
    arguments.add_file_options(parser)


def run_command(as_json: bool, **options: Any) -> None:
    with terminal.show_progress_bar("Evaluating"):
        metrics = offlang.evaluate(**options)
    (terminal.print_json if as_json else scorecard.show_evaluation)(metrics)
