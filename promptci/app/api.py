"""`promptci.run` and `promptci.compare`."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from promptci.app.options import Options
from promptci.app.planning import plan_against, plan_head
from promptci.app.repository import Repo, open_local_repo
from promptci.app.run import Run
from promptci.core.record import Record
from promptci.evaluation.plan import Plan

AnyPath = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The command line's flags. `keyword` is `-k`, and `folder` is where to work instead of the current one."""

    folder: AnyPath
    keyword: str | None
    model: str | None
    budget_tokens: int | None
    budget_usd: float | None
    concurrency: int | None
    timeout: float
    cache: bool
    cache_dir: AnyPath | None
    record: AnyPath | None
    replay: AnyPath | None
    dry_run: bool
    require_pinned: bool


def run(*paths: AnyPath, **settings: Unpack[Settings]) -> Record:
    """Run the suites in the working tree. Raises `UsageError` where the command would exit 2."""
    return _carry_out(_options(paths, {**settings}), plan_head)


def compare(
    *paths: AnyPath,
    base: str | None = None,
    scope: Literal["changed", "all"] = "changed",
    max_cost_increase: float | None = None,
    **settings: Unpack[Settings],
) -> Record:
    """Compare the working tree with its merge base with `base`, by default the default branch."""
    options = _options(paths, {**settings, "scope": scope, "max_cost_increase": max_cost_increase})
    return _carry_out(options, lambda repo: plan_against(repo, base))


def _options(paths: tuple[AnyPath, ...], settings: dict[str, Any]) -> Options:
    for name in ("folder", "cache_dir", "record", "replay"):
        if settings.get(name) is not None:
            settings[name] = Path(settings[name])
    return Options(paths=tuple(map(Path, paths)), **settings)


def _carry_out(options: Options, make_plan: Callable[[Repo], Plan]) -> Record:
    """On a thread and a loop of its own, so that the caller may be inside a running loop."""
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    def work() -> Record:
        with asyncio.Runner(loop_factory=lambda: loop) as runner, open_local_repo(options) as repo:
            return runner.run(Run(repo, make_plan(repo)).record(stop))

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(work).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(stop.set)
            raise
