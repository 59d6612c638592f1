"""Run a program behind a gateway, say how it failed, and leave nothing of it running."""

import asyncio
import re
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid
from promptci.targets.address import Address
from promptci.targets.meter import Meter, MeterFor
from promptci.workspace.processes import (
    INSTALL_HINT,
    MAX_OUTPUT_BYTES,
    how_it_ended,
    kill_group,
    kill_tree,
    killed_with_us,
    tail,
)
from promptci.workspace.workspace import Workspace

GRACE_SECONDS = 1.0
_MISSING_IMPORT = re.compile(r"ModuleNotFoundError|MODULE_NOT_FOUND|: (command )?not found|\(LoadError\)")


class Process(asyncio.SubprocessProtocol):
    def __init__(self, workspace: Workspace, folder: Path, on_line: Callable[[bytes], None] | None) -> None:
        loop = asyncio.get_running_loop()
        self._workspace, self._folder, self._on_line = workspace, folder, on_line
        self.output = bytearray()
        self.log = b""
        self.logged_bytes = 0
        self.code: int | None = None
        """None while it runs, and if it had to be stopped."""
        self.exited: asyncio.Future[None] = loop.create_future()
        self.flooded: asyncio.Future[None] = loop.create_future()
        self._drained: asyncio.Future[None] = loop.create_future()
        self._stopped = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        pipe = transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        self._transport, self.input = transport, pipe

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2 or self._transport.get_pipe_transport(2) is None:
            self.log = tail(self.log + data)
            self.logged_bytes += len(data)
        elif self._on_line:
            *lines, self.output = (self.output + data).split(b"\n")
            for line in lines:
                self._on_line(bytes(line))
        elif not self.flooded.done():
            self.output += data
        # Logs may be long, so they get more room than the answer.
        if not self.flooded.done() and max(len(self.output), self.logged_bytes // 8) > MAX_OUTPUT_BYTES:
            self.flooded.set_result(None)

    def process_exited(self) -> None:
        self.code = None if self._stopped else self._transport.get_returncode()
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)

    async def stop(self) -> None:
        """Ends it and all that it started, and reads the last of its output."""
        if self._stopped:
            return
        self._stopped = True
        (kill_group if self.exited.done() else kill_tree)(self._transport.get_pid())
        try:
            await asyncio.wait([self._drained], timeout=GRACE_SECONDS)
        finally:
            self._transport.close()

    async def last_words(self, meter: Meter, awaited: str = "finish") -> Unanswered:
        """Stops a program that has not done what was `awaited`, and says why it has not."""
        out_of_time = meter.out_of_time
        if not out_of_time:
            await asyncio.wait([self.exited], timeout=GRACE_SECONDS)
        await self.stop()
        if self.code is not None:
            return self.failure(how_it_ended(self.code), own_fault=meter.answered and self.code > 0)
        if out_of_time:
            return self.failure(f"did not {awaited} within {meter.time_limit:g} s, not counting its model calls")
        return self.failure("closed the connection with no answer")

    def failure(self, what: str, output: str | None = None, own_fault: bool = False) -> Unanswered:
        """`output` stands in for its log.

        A base that crashes on its model's answer always will, and must not hold up the change that mends it: that is
        its `own_fault`. One that never got so far may only lack a dependency, so it leaves the comparison open.
        """
        output = self.log.decode(errors="replace") if output is None else output
        message = self._workspace.crashes.process(f"the program {what}", output, self._folder)
        if _MISSING_IMPORT.search(what + output):
            return Unanswered("transient", f"{message}; {INSTALL_HINT}")
        return Unanswered("rejected" if own_fault else "transient", message)


@asynccontextmanager
async def launched(
    workspace: Workspace,
    folder: str,
    arguments: Sequence[str],
    meter_for: MeterFor,
    environ: Mapping[str, str] = {},
    on_line: Callable[[bytes], None] | None = None,
    only_logs: bool = False,
) -> AsyncIterator[Process]:
    """Its standard output is kept, unless `on_line` takes it or it `only_logs` there. Raises `Unanswered`."""
    try:
        checkout = await asyncio.to_thread(workspace.checkout)
    except (Invalid, OSError) as error:
        raise Unanswered("transient", f"the commit could not be checked out: {error}") from None
    place = checkout.folder / folder
    async with AsyncExitStack() as started:
        address = started.enter_context(closing(Address(workspace.environ)))
        try:
            transport, process = await asyncio.get_running_loop().subprocess_exec(
                lambda: Process(workspace, checkout.folder, on_line),
                *map(checkout.relocate, arguments),
                cwd=place,
                env={**workspace.program_environment, **address.environ, **environ, "PWD": str(place)},
                stderr=subprocess.STDOUT if only_logs else subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise Unanswered("transient", _cannot_start(arguments[0], error)) from None
        try:
            started.enter_context(killed_with_us(transport.get_pid()))
            from promptci.targets.gateway import gateway  # It is slow to import, so the program has a head start.

            await started.enter_async_context(gateway(address, meter_for))
            yield process
        finally:
            await process.stop()


def _cannot_start(program: str, error: OSError) -> str:
    if not isinstance(error, FileNotFoundError):
        hint = "name its interpreter first, as in `[python, app.py]`, or make it executable"
        return f"`{program}` cannot be started ({error.strerror}); {hint}"
    if " " in program:
        return f"there is no program `{program}`; no shell is used, so write each argument as an item of the list"
    return f"there is no program `{program}`; {INSTALL_HINT}"
