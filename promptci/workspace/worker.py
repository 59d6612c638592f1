"""Python processes that call the functions in one of the user's files. Their environment holds no secret."""

import asyncio
import json
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid
from promptci.workspace.checkout import INSIDE, Checkout
from promptci.workspace.crashes import Crashes
from promptci.workspace.processes import INSTALL_HINT, MAX_OUTPUT_BYTES, how_it_ended, kill_group, tail

_MOST_WORKERS = 4
_LEAST_IMPORT_SECONDS = 30


class CodeRaised(Unanswered):
    """The user's function, or its file, raised an exception."""

    def __init__(self, kinds: list[str], summary: str) -> None:
        self.kinds = kinds
        """The names of the exception's class and its bases."""
        self.hint = INSTALL_HINT if "ModuleNotFoundError" in kinds else ""
        self.summary = summary
        """Safe to show in a report."""
        super().__init__("rejected", "; ".join(filter(None, (self.summary, self.hint))))


def split_reference(reference: str) -> tuple[str, str]:
    """The two parts of `file.py:name`. Raises `Invalid`."""
    file, _, name = reference.strip().rpartition(":")
    if not file.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise Invalid(f"`{reference}` does not name a function or class in a file", "write `file.py:name`")
    return file, name


class _Worker:
    def __init__(self, checkout: Checkout, file: str, folder: str, environ: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", INSIDE / "promptci_worker.py", checkout.folder, checkout.folder / file],
            cwd=checkout.folder / folder,
            env=checkout.environment(environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.errors = b""
        self.root = checkout.folder

    def ask(self, question: tuple[Any, ...], timeout: float) -> bytes:
        """Raises `Unanswered`, after which the worker is of no more use."""
        process = self.process
        assert process.stdin
        assert process.stdout
        assert process.stderr
        deadline, answer, self.errors = time.monotonic() + timeout, bytearray(), b""
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(question, default=str).encode() + b"\n")
            process.stdin.flush()
        with selectors.PollSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            selector.register(process.stderr, selectors.EVENT_READ)
            while not answer.endswith(b"\n"):
                if not selector.get_map():
                    kill_group(process.pid)
                    raise Unanswered("rejected", how_it_ended(process.wait()))
                if (left := deadline - time.monotonic()) <= 0:
                    raise Unanswered("transient", f"did not finish within {timeout:g} s")
                if len(answer) > MAX_OUTPUT_BYTES:
                    raise Unanswered("rejected", f"returned more than {MAX_OUTPUT_BYTES >> 20} MiB")
                for pipe, _ in selector.select(left):
                    if not (data := os.read(pipe.fd, 1 << 16)):
                        selector.unregister(pipe.fd)
                    elif pipe.fileobj is process.stdout:
                        answer += data
                    else:
                        self.errors = tail(self.errors + data)
        return bytes(answer)

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            kill_group(self.process.pid)


class Workers:
    """A pool for one file. Processes start on demand and are reused, so that each imports the file only once."""

    def __init__(
        self,
        file: str,
        folder: str,
        checkout: Callable[[], Checkout],
        environ: dict[str, str],
        timeout: float,
        crashes: Crashes,
    ) -> None:
        self._file = file
        self._start: Callable[[], _Worker] = lambda: _Worker(checkout(), file, folder, environ)
        self._timeout = timeout
        self._crashes = crashes
        self._idle: list[_Worker] = []
        self._alive: set[_Worker] = set()
        self._closed = False

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(min(_MOST_WORKERS, os.cpu_count() or 1))

    def ask(self, *question: Any) -> Any:
        """`question` is an action of inside/promptci_worker.py, a name, and any arguments. Raises `Unanswered`."""
        worker, is_new = self._take()
        try:
            if is_new:  # Import the file first, with its own timeout, as imports can be slower than any call.
                answer = worker.ask(("names", question[1]), max(self._timeout, _LEAST_IMPORT_SECONDS))
            if not (is_new and question[0] == "names"):
                answer = worker.ask(question, self._timeout)
        except Unanswered as fault:
            self._alive.discard(worker)
            worker.close()
            message, errors = f"`{self._file}` {fault.message}", worker.errors.decode(errors="replace")
            raise Unanswered(fault.cause, self._crashes.process(message, errors, worker.root)) from None
        self._idle.append(worker)
        # Replace any lone surrogate: it cannot be encoded as UTF-8, so writing a report would fail.
        reply = json.loads(json.dumps(json.loads(answer), ensure_ascii=False).encode(errors="replace"))
        if raised := reply.get("raised"):
            kinds = raised["kinds"]
            raise CodeRaised(kinds, self._crashes.exception(kinds[0], raised["text"], raised["place"]))
        return reply["value"]

    def _take(self) -> tuple[_Worker, bool]:
        with suppress(IndexError):
            return self._idle.pop(), False
        try:
            worker = self._start()
        except (Invalid, OSError) as error:
            raise Unanswered("transient", f"`{self._file}` could not be started: {error}") from None
        self._alive.add(worker)
        if self._closed:
            kill_group(worker.process.pid)
        return worker, True

    def close(self) -> None:
        self._closed = True
        for worker in list(self._alive):
            kill_group(worker.process.pid)
        self.threads.shutdown(cancel_futures=True)
        for worker in self._alive:
            worker.close()


@dataclass(frozen=True)
class Function:
    """A function or class in one side's code. Arguments and results are JSON data."""

    path: str
    name: str
    digest: str
    """Changes with its name, its file, and the repo's files that the file imports or names."""
    workers: Workers

    def call_now(self, *arguments: Any) -> Any:
        """Blocks. Arguments that it does not accept are dropped. Raises `Unanswered` or its subclass `CodeRaised`."""
        return self.workers.ask("call", self.name, *arguments)

    async def call(self, *arguments: Any) -> Any:
        return await self._in_thread("call", *arguments)

    async def call_needing_no_key(self, *arguments: Any) -> Any:
        """Like `call`, but it raises `KeyWithheld` if the code has looked for an API key."""
        return await self._in_thread("call needing no key", *arguments)

    async def score(self, answer: str, variables: Any, trace: Any) -> Any:
        """Like `call`, but a failed `assert` is the function's way to give a reason, so its text is returned."""
        return await self._in_thread("score", answer, variables, trace)

    async def validate(self, text: str) -> list[str]:
        """What pydantic finds wrong with JSON text as an instance of this class, each as `field: fault`."""
        return list(await self._in_thread("validate", text))

    def json_schema_now(self) -> dict[str, Any]:
        """Pydantic's schema of this class. Raises `CodeRaised` for a function."""
        return dict(self.workers.ask("schema", self.name))

    def _in_thread(self, action: str, *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.wrap_future(self.workers.threads.submit(self.workers.ask, action, self.name, *arguments))
