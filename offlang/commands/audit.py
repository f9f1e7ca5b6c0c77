"""Audit a model on HateCheck, and check a labelled file for obfuscation, long posts and label issues."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

import offlang
from common.filesystem import require_writable_directory
from offlang.commands import arguments
from offlang.report import terminal


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_model_argument(parser)
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="labelled file, for obfuscation, long posts and label issues"
    )
    parser.add_argument("--lang", choices=["en", "de"], help="run HateCheck in this language")
    parser.add_argument("--data-dir", metavar="DIR", help="HateCheck directory (default: OFFLANG_DATA, or download)")
    parser.add_argument("--top", type=int, default=SUPPRESS, metavar="N", help="number of label issues to list")
    parser.add_argument("--out", metavar="DIR", help="output directory for report.html (default: under runs/)")
    arguments.add_json_option(parser)
    arguments.add_file_options(parser)


def run_command(model: str, out: str | None, as_json: bool, **options: Any) -> None:
    from offlang.report import audit_report, html

    output_path = Path(out).expanduser() if out else Path("runs", f"audit-{Path(model).resolve().name}")
    report_path = output_path if output_path.suffix == ".html" else output_path / html.HTML_FILE_NAME
    html.check_report_signature(report_path)
    if out:
        require_writable_directory(report_path.parent, "Choose another --out.")
    with terminal.show_progress_bar("Auditing"):
        result = offlang.audit(model, **options)
    if as_json:
        terminal.print_json(result)
    else:
        for table in audit_report.build_audit_tables(result):
            terminal.print_table(table)
    require_writable_directory(report_path.parent, "Choose another --out.")
    audit_report.write_html_report(report_path, result)
    terminal.messages.print(terminal.escape_control_characters(f"Saved the report to {report_path}"))
