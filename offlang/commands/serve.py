"""Serve a model over HTTP, with a JSON API and a demo page."""

from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from typing import Any

import offlang
from offlang.commands import arguments


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument("--host", default=SUPPRESS, help="default: 127.0.0.1; a non-loopback host requires an API key")
    parser.add_argument("--port", type=int, default=SUPPRESS, help="default: 8000; 0 selects a free port")
    parser.add_argument("--api-key", metavar="KEY", help="default: OFFLANG_API_KEY, which other users cannot see")


def run_command(**options: Any) -> None:
    with suppress(KeyboardInterrupt):  # An interrupt is the normal way to stop a server.
        offlang.serve(**options)
