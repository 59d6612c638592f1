"""Run a job in the foreground: the environment, signals and the progress display."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from promptci.app.job import Job
from promptci.app.options import Options
from promptci.core.record import Record
from promptci.evaluation.engine import Progress, TrialMaker, live_trial
from promptci.evaluation.plan import Plan
from promptci.support.problems import Place, Problem, UsageError

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 5


def read_dotenv(folder: Path) -> dict[str, str]:
    """The settings in the nearest `.env` up to the repo's root, less those that the real environment has."""
    file = _nearest_dotenv(folder.resolve())
    if file is None:
        return {}
    import dotenv

    try:
        # A `$` in a key is a character like any other.
        values = dotenv.dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise UsageError(Problem("this file is not UTF-8 text", "save it again as UTF-8", Place(str(file)))) from None
    return {name: value for name, value in values.items() if value is not None and name not in os.environ}


def _nearest_dotenv(folder: Path) -> Path | None:
    places = [folder, *folder.parents]
    top = next((depth for depth, place in enumerate(places) if (place / ".git").exists()), 0)
    return next((place / ".env" for place in places[: top + 1] if (place / ".env").is_file()), None)


def load_dotenv(folder: Path) -> None:
    """Into the process's environment, where the SDKs' own sign-in looks too."""
    os.environ.update(read_dotenv(folder))


def open_job(options: Options) -> Job:
    """A job in this process's own environment, with `.env` added to it."""
    load_dotenv(options.folder)
    return Job(options, os.environ)


def run_plan(job: Job, plan: Plan, make_trial: TrialMaker = live_trial) -> Record:
    return run_in_foreground(lambda stop, progress: job.carry_out(plan, stop, progress, make_trial))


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
