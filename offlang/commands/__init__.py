"""The `offlang` command line.

Each subcommand is a module whose docstring is its help text. `add_arguments(parser)` declares its arguments, and
`run_command` receives them as keywords, calls the library function and prints the result.
"""

import atexit
import gc
import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from common.errors import InputError
from offlang import __version__
from offlang.commands import audit, evaluate, explain, export, methods, predict, serve, train
from offlang.commands.arguments import attach_label_values
from offlang.report import terminal

COMMANDS = (train, predict, evaluate, explain, audit, serve, export, methods)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments` (by default `sys.argv[1:]`), and return the exit status."""
    if arguments is None:
        _configure_process()
    parser = ArgumentParser("offlang", description="Train, evaluate and serve offensive language classifiers.")
    parser.add_argument("--version", action="version", version=f"offlang {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(subparser)
        subparser.set_defaults(run_command=module.run_command)
    options = vars(parser.parse_args(attach_label_values(sys.argv[1:] if arguments is None else arguments)))

    terminal.show_notices()
    # SIGTERM raises KeyboardInterrupt, so context managers remove partial output and the copy of standard input.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.pop("run_command")(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        return terminal.report_error(str(error), 1)
    except KeyboardInterrupt:
        return terminal.report_error("interrupted.", 130)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0


def _configure_process() -> None:
    """Shorten the start and the exit of a process that runs one command and nothing else."""
    # Keras imports Matplotlib if it can, and no command plots.
    sys.modules.setdefault("matplotlib", None)  # type: ignore[arg-type]
    # The interpreter's final collections would traverse and free every object of the libraries.
    atexit.register(gc.freeze)
