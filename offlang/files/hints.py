"""Formatting of the options that messages suggest."""

import shlex


def format_option(option: str, value: object) -> str:
    """Return `option` with `value`, quoted for a POSIX shell. A value that starts with `-` is attached with `=`."""
    text = str(value)
    return f"{option}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
