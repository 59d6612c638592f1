"""Answer samples with one of the user's functions, many at once. Each request, and each reply, is one line of JSON."""

import asyncio
import contextlib
import gc
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import promptci_worker as worker  # type: ignore[import-not-found]
from promptci_tickets import TICKET  # type: ignore[import-not-found]

_MOST_THREADS = 256


class Answerer:
    def __init__(self) -> None:
        self._questions, self._answers = worker.private_pipes()
        self._loop = asyncio.new_event_loop()
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._tasks: set[asyncio.Task[None]] = set()

    def serve(self) -> None:
        self._loop.set_default_executor(self._threads)
        asyncio.set_event_loop(self._loop)  # For objects that look for the loop as they are made, at import time.
        with self._replying("ready") as reply:
            gc.disable()  # An import makes much that lasts and little garbage.
            self._function = worker.find(sys.argv[3])
            gc.freeze()
            gc.enable()
            self._is_async = inspect.iscoroutinefunction(self._function)
            reply("")
        threading.Thread(target=self._read, daemon=True).start()
        self._loop.run_forever()

    def _read(self) -> None:
        for line in self._questions:
            self._loop.call_soon_threadsafe(self._begin, *json.loads(line))
        os._exit(0)  # promptci has gone.

    def _begin(self, ticket: str, arguments: list[Any]) -> None:
        task = self._loop.create_task(self._answer(ticket, arguments))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, ticket: str, arguments: list[Any]) -> None:
        TICKET.set(ticket)
        with self._replying(ticket) as reply:
            result = self._function(*arguments) if self._is_async else await asyncio.to_thread(self._call, arguments)
            if inspect.isawaitable(result):
                result = await result
            if inspect.isasyncgen(result):
                result = "".join([str(piece) async for piece in result])
            reply(result)

    def _call(self, arguments: list[Any]) -> Any:
        result = self._function(*arguments)
        return "".join(map(str, result)) if inspect.isgenerator(result) else result

    @contextlib.contextmanager
    def _replying(self, ticket: str) -> Iterator[Callable[[Any], None]]:
        def send(**reply: Any) -> None:
            line = json.dumps({"ticket": ticket, **reply}, ensure_ascii=False)
            print(line.encode(errors="replace").decode(), file=self._answers, flush=True)

        try:
            yield lambda value: send(**_reply_with(value))
        except BaseException as error:
            send(raised=worker.failure(error))


def _reply_with(value: Any) -> dict[str, str]:
    if value is None:
        return {"fault": "returned None; have it return the answer"}
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=worker.plain)
    if len(text) > int(sys.argv[4]):
        return {"fault": f"returned more than {int(sys.argv[4]) >> 20} MiB"}
    return {"value": text}


if __name__ == "__main__":
    Answerer().serve()
