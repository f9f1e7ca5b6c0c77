"""Export a transformer as a Hugging Face directory, or as an int8 model that needs no TensorFlow."""

from argparse import ArgumentParser

import offlang
from offlang.commands import arguments
from offlang.report import terminal


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty directory")
    parser.add_argument("--format", choices=["huggingface", "litert"], default="huggingface")


def run_command(model: str, out: str, format: str) -> None:
    for line in (*offlang.export(model, out, format), f"The export is in {out}"):
        terminal.output.print(terminal.escape_control_characters(line), soft_wrap=True)
