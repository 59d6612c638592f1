"""A Python function that takes the vars and returns the answer. Its file is imported once for a side."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from promptci.support.tree import beside
from promptci.support.values import under
from promptci.targets.meter import Meter, MeterFor
from promptci.targets.program import Home, ProgramTarget
from promptci.targets.resident import TICKETS, Failed, Resident, Started
from promptci.targets.running import launched
from promptci.workspace.checkout import INSIDE
from promptci.workspace.processes import MAX_OUTPUT_BYTES
from promptci.workspace.worker import split_reference

_READY = "ready"


class Function(Resident):
    key = "function"

    def __init__(self, home: Home, reference: str) -> None:
        with under(self.key):
            file, self._name = split_reference(reference)
            self._path = beside(home.suite, file)
            home.workspace.tree.read(self._path)
        super().__init__(home, (file, self._name), self.key)

    def arguments_for(self, target: ProgramTarget) -> list[Any]:
        return [target.variables]

    @asynccontextmanager
    async def start(self, meter_for: MeterFor, meter: Meter) -> AsyncIterator[Started]:
        loop, root = asyncio.get_running_loop(), self.workspace.tree.root
        waiting: dict[str, asyncio.Future[dict[str, Any]]] = {_READY: loop.create_future()}

        def on_line(line: bytes) -> None:
            reply = json.loads(line)
            if (future := waiting.pop(reply["ticket"], None)) and not future.done():
                future.set_result(reply)

        async def ask(target: ProgramTarget, ticket: str) -> str:
            waiting[ticket] = loop.create_future()
            process.input.write(msgspec.json.encode((ticket, self.arguments_for(target)), enc_hook=str) + b"\n")
            return self._answer_in(await waiting[ticket])

        script = (sys.executable, "-P", str(INSIDE / "promptci_function.py"), str(root), str(root / self._path))
        arguments, ready = (*script, self._name, str(MAX_OUTPUT_BYTES)), waiting[_READY]
        async with launched(self.workspace, self.folder, arguments, meter_for, TICKETS, on_line) as process:
            await meter.wait_for(ready, process.exited, starting=True)
            if not ready.done():
                raise await process.last_words(meter, f"finish importing `{self._path}`")
            try:
                self._answer_in(ready.result())
            except Failed as error:
                raise process.failure(f"could not be loaded: it {error.what}", "") from None
            yield Started(process, ask)

    def _answer_in(self, reply: dict[str, Any]) -> str:
        if raised := reply.get("raised"):
            summary = self.workspace.crashes.exception(raised["kinds"][0], raised["text"], raised["place"])
            raise Failed(f"raised {summary}")
        if "fault" in reply:
            raise Failed(reply["fault"])
        return str(reply["value"])
