"""Explain a prediction with word attributions."""

import sys
from argparse import ArgumentParser
from typing import Any

from rich.text import Text

import offlang
from common.errors import InputError
from offlang.commands import arguments
from offlang.report import terminal
from offlang.report.report_table import ReportTable

MAX_DISPLAY_WORDS = 10
# In log-odds, for every text, so that a harmless one has little colour. The web page uses the same scale.
COLOURED_WEIGHT, HIGHLIGHTED_WEIGHT = 0.5, 1.5


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument("text", metavar="TEXT", help="the comment; - reads standard input")
    arguments.add_json_option(parser)


def run_command(model: str, text: str, as_json: bool) -> None:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
    except UnicodeDecodeError as error:
        raise InputError("Standard input cannot be decoded as UTF-8.") from error
    explanation = offlang.explain(model, text)
    if as_json:
        return terminal.print_json(explanation)
    summary = ", ".join(f"{label} {probability:.3f}" for label, probability in explanation["scores"].items())
    if explanation["threshold"] is not None:
        summary += f"; threshold {explanation['threshold']:.3f}"
    heading = terminal.escape_control_characters(f"{explanation['label']} ({summary})\n")
    terminal.output.print(heading, _highlight_words(text, explanation), sep="\n")
    if explanation["unknown_script"]:
        terminal.messages.print("The model was not trained on this script, so the prediction is unreliable.")
    top_words = sorted(explanation["words"], key=lambda word: -abs(word["weight"]))[:MAX_DISPLAY_WORDS]
    explained_labels = " or ".join(map(str, explanation["explained"]))
    note = f"A weight is the word's effect on the log-odds of {explained_labels}. Above {HIGHLIGHTED_WEIGHT} is strong."
    rows = [[word["word"][:60], f"{word['weight']:+.3f}"] for word in top_words]
    return terminal.print_table(ReportTable("", ["word", "weight"], rows, [note]))


def _highlight_words(text: str, explanation: dict[str, Any]) -> Text:
    """Return the explained window of `text`, with positive weights in red and negative weights in blue."""
    offset, end = explanation["window"]["start"], explanation["window"]["end"]
    output = Text("... " if offset else "")
    for word in explanation["words"]:
        size, colour = abs(word["weight"]), "red" if word["weight"] > 0 else "blue"
        style = f"bold reverse {colour}" if size > HIGHLIGHTED_WEIGHT else colour if size > COLOURED_WEIGHT else None
        output.append(terminal.escape_control_characters(text[offset : word["start"]]))
        output.append(terminal.escape_control_characters(word["word"]), style)
        offset = word["end"]
    output.append(terminal.escape_control_characters(text[offset:end].rstrip()))
    return output.append(" ...") if text[end:].strip() else output
