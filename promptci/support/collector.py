"""Pause Python's garbage collector during work that frees little, such as loading suites or importing an SDK."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Saves time: the collector would scan the same live objects again and again, and free none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            # This counts all that was made as old, or the next collection would scan it after all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
