"""Keeping the cyclic garbage collector away from the million objects that the libraries create on import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable automatic collection in a block that creates long-lived objects, which each pass would traverse."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This moves every object to the oldest generation without a traversal. It would undo the caller's `freeze`.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.enable()
