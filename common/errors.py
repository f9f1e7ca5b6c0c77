"""Errors that the user can correct."""

from importlib.util import find_spec


class InputError(ValueError):
    """A file, name or option is invalid. The message gives the cause and a hint."""


class DataUnavailableError(InputError):
    """A data set is missing, cannot be downloaded, or differs from the published version."""


class DivergedError(InputError):
    """Training produced NaN or infinite values."""

    def __init__(self, message: str = "Training diverged. Try a lower learning rate.") -> None:
        super().__init__(message)


def require_extra(module: str, extra: str, feature: str) -> None:
    """Raise `InputError` if `module`, which `feature` needs, is missing. The hint names the package `extra`."""
    if find_spec(module) is None:
        raise InputError(f'{feature} needs {module}. In the offlang directory, run: pip install ".[{extra}]"')
