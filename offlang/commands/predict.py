"""Append the predicted label and class probabilities to every row of a file."""

import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

import offlang
from offlang.commands import arguments
from offlang.files.table import OUTPUT_FORMATS
from offlang.report import terminal


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument("file", metavar="FILE", help=arguments.FILE_HELP)
    parser.add_argument("--out", metavar="FILE", help="the extension sets the format (default: CSV on standard output)")
    parser.add_argument("--out-format", choices=OUTPUT_FORMATS)
    parser.add_argument("--raw", action="store_true", help="do not escape formulas in CSV and TSV")
    arguments.add_file_options(parser, has_labels=False)


def run_command(out: str | None, **options: Any) -> None:
    is_file_output = out not in (None, "-")
    # A progress bar would overwrite rows that are written to the same terminal.
    with terminal.show_progress_bar("Predicting") if is_file_output or not sys.stdout.isatty() else nullcontext():
        offlang.predict(out=out, **options)
    if is_file_output:
        terminal.messages.print(terminal.escape_control_characters(f"The predictions are in {out}"))
