"""A program that is run once for each sample: vars in on standard input, the answer out on standard output."""

import asyncio
import posixpath
from collections.abc import Sequence

import msgspec

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.targets.meter import Meter
from promptci.targets.program import Home, Program, ProgramTarget, check_arguments
from promptci.targets.running import GRACE_SECONDS, Process, launched
from promptci.workspace.processes import MAX_OUTPUT_BYTES

_WEB_CLIENTS = ("curl", "wget", "http", "https", "xh")


class Command(Program):
    key = "command"

    def __init__(self, home: Home, arguments: Sequence[str]) -> None:
        check_arguments(arguments, self.key)
        super().__init__(home, arguments)

    def command_for(self, target: ProgramTarget) -> tuple[str, ...]:
        return self.arguments

    async def run(self, target: ProgramTarget, calls: Calls, index: int) -> Sample:
        workspace = self.workspace
        if workspace.tree.commit and not self.home.first_samples and self._is_web_client():
            raise Unanswered("rejected", "both sides would meet the same server; use `service` to start one for each")
        meter = self.meter(calls, index, target.output_cap)
        async with (
            workspace.program_slots,
            launched(workspace, self.folder, self.command_for(target), lambda _: meter) as process,
        ):
            process.input.write(msgspec.json.encode(target.variables, enc_hook=str) + b"\n")
            process.input.write_eof()
            await meter.wait_for(process.exited, process.flooded, meter.faulted)
            if meter.fault:  # Let it clean up after the error that it was just given.
                await asyncio.wait([process.exited], timeout=GRACE_SECONDS)
            fault = await self._fault(process, meter)
            await meter.settled()

        if fault := meter.fault or fault:
            raise fault
        return meter.sample(process.output.decode("utf-8-sig", "replace").rstrip("\r\n"))

    async def _fault(self, process: Process, meter: Meter) -> Unanswered | None:
        if not (process.code == 0 or process.flooded.done() or meter.fault):
            return await process.last_words(meter)
        await process.stop()
        if process.flooded.done():
            return process.failure(f"printed too much (the limit for an answer is {MAX_OUTPUT_BYTES >> 20} MiB)")
        return None

    def _is_web_client(self) -> bool:
        words = " ".join(self.arguments).split()
        names_a_server = any(word.strip("'\"").startswith(("http://", "https://")) for word in words)
        return any(posixpath.basename(word) in _WEB_CLIENTS for word in words) or (names_a_server and not self._named)
