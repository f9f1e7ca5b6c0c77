"""The command line that the experiments share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from common.cache import get_data_directory
from common.errors import DataUnavailableError, InputError
from common.filesystem import require_writable_directory
from common.seeds import DEFAULT_SEED
from experiments.pipeline.experiment import Experiment
from experiments.reporting import documents, glossary
from experiments.reporting.console import render_comparison
from experiments.reporting.results import RESULTS_FILENAME, ResultRecord, read_rows
from offlang.methods.overrides import Overrides, parse_assignment
from offlang.report import terminal

RECORDED_DIRECTORY = Path(__file__).parent.parent / "results"


def main(experiment: Experiment, arguments: Sequence[str] | None = None) -> int:
    """Run `experiment` with the command-line `arguments` (default: `sys.argv`), and return the exit status."""
    options = parse_arguments(experiment, arguments)
    if options.recorded:
        return _report_recorded_results(experiment, options)

    records: list[ResultRecord] = []
    try:
        from experiments.pipeline.run import run_experiment

        for record in run_experiment(experiment, options):
            _define_new_terms(record, records)
            records.append(record)
    except DataUnavailableError as error:
        _show_recorded_results(experiment, options)
        return terminal.report_error(f"{error}\nTo try the code without the data, add --demo.", 1)
    except (InputError, OSError, KeyboardInterrupt) as error:
        _show_run_results(experiment, options, records)
        if isinstance(error, InputError):
            return terminal.report_error(str(error), 1)
        reason, status = (error, 1) if isinstance(error, OSError) else ("interrupted", 130)
        return terminal.report_error(f"{reason}. Rerun the command to resume from the last completed stage.", status)
    _show_run_results(experiment, options, records)
    if options.demo and not options.dry_run:
        _show_recorded_results(experiment, options)
        terminal.output.print("\nThe recorded tables are from the real data. To run on it, omit --demo.")
    return 0


def parse_arguments(experiment: Experiment, arguments: Sequence[str] | None) -> Namespace:
    """Return the options that `arguments` give for `experiment`, with the default `out` directory filled in."""
    parser = ArgumentParser(description=f"Run {experiment.title}, and compare with the published scores.")
    experiment.add_arguments(parser)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--demo", action="store_true", help="run on the small bundled sample, in minutes")
    mode.add_argument("--recorded", action="store_true", help="report the recorded results, without training")
    parser.add_argument(
        "--dry-run", action="store_true", help="list the stages and their estimated time, without training"
    )
    parser.add_argument(
        "--size",
        choices=["auto", "base", "paper"],
        default="auto",
        help="the paper's checkpoints or their base-size variants (default: base; paper for a reproduction on a GPU)",
    )
    parser.add_argument("--checkpoint", metavar="NAME", help="fine-tune this Hugging Face model or directory instead")
    parser.add_argument(
        "--seeds", nargs="+", type=_parse_seed, default=[DEFAULT_SEED], metavar="N", help="one run per seed"
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        type=parse_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="override a setting, such as epochs=2, and mark the results as modified",
    )
    execution = parser.add_mutually_exclusive_group()
    execution.add_argument(
        "--jobs",
        type=_parse_job_count,
        metavar="N",
        help="run N stages at a time on this machine (default: as many as cores and memory allow; 1 on a GPU)",
    )
    execution.add_argument("--scheduler", metavar="ADDRESS", help="run the stages on this Dask cluster")
    parser.add_argument(
        "--data-dir",
        type=_parse_path,
        default=get_data_directory(),
        metavar="DIR",
        help="read the data from this directory (default: OFFLANG_DATA, or else download it)",
    )
    parser.add_argument(
        "--out", type=_parse_path, metavar="DIR", help="the output directory (default: one under runs/)"
    )
    options = parser.parse_args(arguments)
    for name in ("set", "dry_run", "submit"):
        if options.recorded and getattr(options, name, None):
            parser.error(f"--recorded only reports results, and cannot be combined with --{name.replace('_', '-')}")
    options.arguments = sys.argv[1:] if arguments is None else arguments
    options.seeds = list(dict.fromkeys(options.seeds))
    if options.out is None:
        options.out = Path("runs", _format_directory_name(experiment, options))
    options.set = Overrides(options.set)
    return options


def _format_directory_name(experiment: Experiment, options: Namespace) -> str:
    if options.recorded:
        return f"{experiment.name}-recorded"
    segments = [experiment.name, *experiment.get_directory_suffixes(options)]
    if options.size != "auto":
        segments.append(options.size)
    if options.demo:
        segments.append("demo")
    if options.set:
        segments.append("modified")
    return "-".join(segments)


def _parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"a seed must be an integer from 0 to {2**32 - 1}. Received: {text}")
    return int(text)


def _parse_job_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"the job count must be a positive integer. Received: {text}")
    return int(text)


def _parse_path(text: str) -> Path:
    return Path(text).expanduser()


def _define_new_terms(record: ResultRecord, earlier_records: list[ResultRecord]) -> None:
    """Define the terms that the score line of `record` is the first to use, directly under it."""
    for note in glossary.define_terms(glossary.collect_terms([record]) - glossary.collect_terms(earlier_records)):
        terminal.output.print(f"  {note}", soft_wrap=True)


def _show_run_results(experiment: Experiment, options: Namespace, records: list[ResultRecord]) -> None:
    if not records:
        return
    heading = "Demo" if options.demo else "This run"
    terminal.output.print(render_comparison(records, experiment.published, heading))
    _show_overview(experiment, records, heading)
    if options.demo:
        terminal.output.print(documents.DEMO_NOTE)
    terminal.output.print(f"Results and predictions are in {options.out}", soft_wrap=True)
    _write_report(experiment, options.out, read_rows(options.out), experiment.title)


def _report_recorded_results(experiment: Experiment, options: Namespace) -> int:
    terminal.output.print("These runs ship with offlang. Their seeds, settings, checkpoints and vectors are fixed.")
    if not (records := _show_recorded_results(experiment, options)):
        return 1
    if (options.out / RESULTS_FILENAME).exists():
        return terminal.report_error(
            f"{options.out} already contains results, whose report this would overwrite. Choose another --out.", 1
        )
    _write_report(experiment, options.out, records, f"{experiment.title}, as recorded")
    return 0


def _write_report(experiment: Experiment, directory: Path, records: list[ResultRecord], title: str) -> None:
    """The scores are already printed, so a report that cannot be written does not fail the run."""
    try:
        require_writable_directory(directory, "Choose another --out.")
        documents.check_report_directory(directory)
        documents.write_report(
            directory, records, experiment.published, title, experiment.build_overview(records, False)
        )
    except (InputError, OSError) as error:
        terminal.messages.print(f"No report was written. {error}")
    else:
        terminal.output.print(f"Saved the report to {directory / documents.HTML_FILE_NAME}", soft_wrap=True)


def _show_recorded_results(experiment: Experiment, options: Namespace) -> list[ResultRecord]:
    """Print the recorded results that `options` select, or all if they select none. Return the selected ones."""
    all_records = read_rows(RECORDED_DIRECTORY / experiment.name)
    records = [record for record in all_records if experiment.is_selected(options, record)]
    if all_records and not records:
        terminal.messages.print("No run is recorded for these options. Showing all recorded runs.")
    if not all_records:
        terminal.messages.print(f"No run of {experiment.title} is recorded.")
    if not _show_overview(experiment, records or all_records, "Recorded"):
        terminal.output.print(render_comparison(records or all_records, experiment.published, "Recorded"))
    return records


def _show_overview(experiment: Experiment, records: list[ResultRecord], heading: str) -> bool:
    """Print the overview tables, and return whether the experiment has any."""
    tables = experiment.build_overview(records, True)
    for table in tables:
        terminal.print_table(replace(table, title=f"{heading}. {table.title}"))
    return bool(tables)
