"""Run generated code in WebAssembly, inside worker processes.

WebAssembly alone is not enough: sandboxed code can write to the standard output of the process that
hosts it, and a deep enough recursion aborts that process.
"""

import asyncio
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.support.problems import Place, Problem

_WORKER = Path(__file__).with_name("inside") / "worker.py"
_START_SECONDS = 60
_GRACE_SECONDS = 10
_MAX_REPORT_BYTES = 16 << 20
_MAX_WORKERS = 4
_INHERITED = ("TMPDIR", "TEMP", "SYSTEMROOT", "LD_LIBRARY_PATH")


class Task(Struct, frozen=True):
    code: str
    assertions: str
    function: str | None
    calls: list[tuple[list[Any], dict[str, Any]]]
    """Arguments only: the expected results never enter the sandbox."""
    seconds: float
    memory_mb: int


class Outcome(Struct, frozen=True):
    """What one call of the function did."""

    text: str
    is_data: bool = False
    value: Any = None
    raised: tuple[str, ...] = ()
    """The exception's class and its bases."""


class Report(Struct, frozen=True):
    stopped: str = ""
    """Why the code did not reach the end of its tests."""
    line: int = 0
    calls: tuple[Outcome, ...] = ()
    failures: tuple[str, ...] = ()


def missing_sandbox(suite: str) -> Problem | None:
    if find_spec("eryx"):
        return None
    install = "in your clone of promptci, run `pip install '.[sandbox]'`"
    hint = install if sys.version_info >= (3, 12) else f"it needs Python 3.12 or newer: with that, {install}"
    return Problem("python_exec needs the `sandbox` extra, which is not installed", hint, Place(suite))


async def run_in_sandbox(task: Task, calls: Calls) -> Report:
    """Raises `Unanswered` only if the sandbox cannot start. Whatever the code does is in the report."""
    run = id(calls.cleanup)
    if run not in _pools:
        _pools[run] = _Pool()
        calls.cleanup.push_async_callback(lambda: _pools.pop(run).close())
    return await _pools[run].run(task)


class _Pool:
    """Workers are reused, as each takes long to start. Every task gets a new sandbox."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(min(os.cpu_count() or 1, _MAX_WORKERS))
        self._idle: list[asyncio.subprocess.Process] = []
        self._reports: dict[bytes, Report] = {}

    async def run(self, task: Task) -> Report:
        message = msgspec.json.encode(task)
        async with self._slots:
            # Samples often repeat the same code. Reusing its report avoids waiting twice for an endless loop.
            if message not in self._reports:
                self._reports[message] = await self._ask(message, task)
        return self._reports[message]

    async def _ask(self, message: bytes, task: Task) -> Report:
        worker = self._idle.pop() if self._idle else await _start_worker()
        assert worker.stdin
        assert worker.stdout
        try:
            worker.stdin.write(message + b"\n")
            reply = await asyncio.wait_for(worker.stdout.readline(), task.seconds + _GRACE_SECONDS)
            report = msgspec.json.decode(reply, type=Report)
            if report.stopped or len(report.calls) == len(task.calls):
                self._idle.append(worker)
                return report
        except TimeoutError:
            return Report(f"it was still running after {task.seconds:g} s")
        except (ValueError, RecursionError, msgspec.MsgspecError):
            pass
        finally:
            if worker not in self._idle:
                await _end(worker)
        return Report("it crashed the interpreter")

    async def close(self) -> None:
        await asyncio.gather(*map(_end, self._idle))


_pools: dict[int, _Pool] = {}


async def _start_worker() -> asyncio.subprocess.Process:
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", str(_WORKER), *filter(None, sys.path)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: os.environ[name] for name in _INHERITED if name in os.environ},
        limit=_MAX_REPORT_BYTES,
        # Otherwise Ctrl-C would reach it too, and look like a crash of the answer's code.
        start_new_session=True,
    )
    assert worker.stdout
    greeting = b""
    try:
        with suppress(TimeoutError):
            greeting = (await asyncio.wait_for(worker.stdout.readline(), _START_SECONDS)).strip()
    finally:
        if greeting != b"ready":
            await _end(worker)
    if greeting != b"ready":
        raise Unanswered("transient", f"the sandbox did not start: {greeting.decode() or 'it gave no reason'}")
    return worker


async def _end(worker: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
    await worker.communicate()
