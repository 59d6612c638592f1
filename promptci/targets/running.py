"""Run a program once, behind a gateway, and leave nothing of it running."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.targets.gateway import gateway
from promptci.targets.meter import Meter
from promptci.workspace.processes import (
    INSTALL_HINT,
    MAX_OUTPUT_BYTES,
    how_it_ended,
    kill_group,
    kill_tree,
    tail,
)
from promptci.workspace.workspace import Workspace

_GRACE_SECONDS = 1.0
_MISSING_IMPORT = re.compile(r"ModuleNotFoundError|MODULE_NOT_FOUND|: (command )?not found|\(LoadError\)")


class _Process(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.output = bytearray()
        self.errors = b""
        self.error_bytes = 0
        self.exited: asyncio.Future[None] = loop.create_future()
        self.flooded: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.flooded.done():
            return
        if fd == 1:
            self.output += data
        else:
            self.errors = tail(self.errors + data)
            self.error_bytes += len(data)
        # Logs may be long, so they get more room than the answer.
        if len(self.output) > MAX_OUTPUT_BYTES or self.error_bytes > 8 * MAX_OUTPUT_BYTES:
            self.flooded.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


async def run_program(
    workspace: Workspace, folder: str, arguments: Sequence[str], variables: Mapping[str, Any], meter: Meter
) -> Sample:
    """Raises `Unanswered`."""
    try:
        checkout = await asyncio.to_thread(workspace.checkout)
    except (Invalid, OSError) as error:
        raise Unanswered("transient", f"the commit could not be checked out: {error}") from None
    own_arguments = [checkout.relocate(argument) for argument in arguments]
    question = msgspec.json.encode(variables, enc_hook=str) + b"\n"
    async with gateway(meter) as routes:
        environ = workspace.program_environment | routes
        try:
            process, code = await _run(own_arguments, checkout.folder / folder, environ, question, meter, workspace)
        except OSError as error:
            raise Unanswered("transient", _cannot_start(arguments[0], error)) from None
        await meter.settled()

    if meter.fault:
        raise meter.fault
    if code == 0 and not process.flooded.done():
        return meter.sample(process.output.decode("utf-8-sig", "replace").rstrip("\r\n"))
    errors = process.errors.decode(errors="replace")
    if process.flooded.done():
        message = f"the program printed too much (the limit for an answer is {MAX_OUTPUT_BYTES >> 20} MiB)"
    elif code is None:
        message = f"the program did not finish within {workspace.timeout:g} s, not counting its model calls"
    else:
        message = f"the program {how_it_ended(code)}"
    lacks_import = bool(_MISSING_IMPORT.search(errors))
    message = workspace.crashes.process(message, errors, checkout.folder) + f"; {INSTALL_HINT}" * lacks_import
    # A base that crashes on its model's answer always will, and must not hold up the change that mends it.
    # One that never got so far may only lack a dependency, so it leaves the comparison open.
    own_fault = meter.answered and (code or 0) > 0 and not lacks_import
    raise Unanswered("rejected" if own_fault else "transient", message)


async def _run(
    arguments: list[str], folder: Path, environ: dict[str, str], question: bytes, meter: Meter, workspace: Workspace
) -> tuple[_Process, int | None]:
    """The exit code is None if the program had to be stopped."""
    transport, process = await asyncio.get_running_loop().subprocess_exec(
        _Process, *arguments, cwd=folder, env=environ | {"PWD": str(folder)}, start_new_session=True
    )
    try:
        meter.start_clock()
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(question)
        stdin.write_eof()
        ends = (process.exited, process.flooded, meter.faulted)
        while not any(end.done() for end in ends) and (left := workspace.timeout - meter.own_time) > 0:
            await asyncio.wait(ends, timeout=max(left, 0.05), return_when=asyncio.FIRST_COMPLETED)
        if meter.fault:  # Let it clean up after the error that it was just given.
            await asyncio.wait([process.exited], timeout=_GRACE_SECONDS)
        return process, transport.get_returncode()
    finally:
        (kill_group if process.exited.done() else kill_tree)(transport.get_pid())
        try:
            await asyncio.wait([process.drained], timeout=_GRACE_SECONDS)
        finally:
            transport.close()


def _cannot_start(program: str, error: OSError) -> str:
    if not isinstance(error, FileNotFoundError):
        hint = "name its interpreter first, as in `[python, app.py]`, or make it executable"
        return f"`{program}` cannot be started ({error.strerror}); {hint}"
    if " " in program:
        return f"there is no program `{program}`; no shell is used, so write each argument as an item of the list"
    return f"there is no program `{program}`; {INSTALL_HINT}"
