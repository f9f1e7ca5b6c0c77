"""Progress reporting from long-running operations to a listener. Nothing here prints."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[float], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda fraction: None)


def report_fraction(fraction: float) -> None:
    """Report the completed `fraction` of the current operation, from 0 to 1."""
    _listener.get()(fraction)


@contextmanager
def use_listener(listener: Listener) -> Iterator[None]:
    """Call `listener` with each fraction that is reported inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def use_span(start: float, end: float) -> AbstractContextManager[None]:
    """Map the progress reported inside the block to the range from `start` to `end` of the enclosing operation."""
    outer_listener = _listener.get()
    return use_listener(lambda fraction: outer_listener(start + fraction * (end - start)))
