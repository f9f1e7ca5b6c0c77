"""Rendering HTML reports, and recognising an earlier report so that no other file is replaced."""

from pathlib import Path
from typing import Any

from common.errors import InputError
from offlang.report.terminal import escape_control_characters

HTML_FILE_NAME = "report.html"
SIGNATURE = "Written by offlang, which replaces this file in every run."


def check_report_signature(path: Path) -> None:
    """Raise `InputError` if `path` exists and is not a report that offlang wrote."""
    if path.exists() and not (path.is_file() and SIGNATURE.encode() in path.read_bytes()):
        raise InputError(f"{path} exists and is not an offlang report. Move it, or choose another --out.")


def render_template(package: str, template_name: str, **values: Any) -> str:
    """Return `template_name` of `package` rendered with `values`. It may include `head.html` and `table.html`."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else escape_control_characters(str(value)),
    )
    return environment.get_template(template_name).render(signature=SIGNATURE, **values)
