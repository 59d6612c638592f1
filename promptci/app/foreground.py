"""Run in the foreground of a terminal or a CI log: signals, and the progress display."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from promptci.evaluation.engine import Progress

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 5


def run_in_foreground(work: Callable[[asyncio.Event, Progress], Awaitable[T]], show_progress: bool = True) -> T:
    """SIGINT and SIGTERM set the event, so that the work can settle up and report what it has."""

    # Not the task's own result: `asyncio.run` takes the repr of that, which is slow for a large record.
    results: list[T] = []

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        display = _progress_display() if show_progress else nullcontext(lambda done, total: None)
        with _on_signals(lambda: loop.call_soon_threadsafe(stop.set)), display as progress:
            results.append(await work(stop, progress))

    asyncio.run(main())
    return results[0]


@contextmanager
def _on_signals(handler: Callable[[], object]) -> Iterator[None]:
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: handler()) for number in signals}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def _progress_display() -> Iterator[Progress]:
    if sys.stderr.isatty() and not os.environ.get("CI"):
        from rich import progress as bars
        from rich.console import Console

        columns = (bars.SpinnerColumn(), bars.BarColumn(), bars.MofNCompleteColumn(), "cases", bars.TimeElapsedColumn())
        with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    last = time.monotonic()

    def print_line(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{done:,} of {total:,} cases done", file=sys.stderr, flush=True)

    yield print_line
