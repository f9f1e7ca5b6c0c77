"""List the methods that `train --method` accepts."""

from argparse import ArgumentParser

from offlang.commands import arguments
from offlang.methods.registry import METHOD_NOTES, METHODS
from offlang.report import terminal
from offlang.report.report_table import ReportTable


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_json_option(parser)


def run_command(as_json: bool) -> None:
    if as_json:
        terminal.print_json(list(METHODS))
        return
    specs = sorted(METHODS.values(), key=lambda spec: not spec.is_recommended)
    rows = [[spec.name, spec.training_time, spec.description] for spec in specs if not spec.is_variant]
    terminal.print_table(
        ReportTable("", ["method", "training time", "description"], rows, METHOD_NOTES, text_columns=3)
    )
