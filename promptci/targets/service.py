"""A web service: started for each side, awaited, sent each case as a request, and stopped."""

import asyncio
import json
import re
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from promptci.support.problems import Invalid
from promptci.support.values import under
from promptci.targets.meter import Meter, MeterFor
from promptci.targets.program import Home, ProgramTarget, check_arguments
from promptci.targets.resident import TICKETS, Failed, Resident, Started
from promptci.targets.running import Process, launched
from promptci.workspace.checkout import INSIDE
from promptci.workspace.processes import MAX_OUTPUT_BYTES

if TYPE_CHECKING:
    from aiohttp import ClientSession

_PORT = re.compile(r"\{port\}|\$\{PORT\}|\$PORT\b")
_PORT_VARIABLES = ("PORT", "UVICORN_PORT", "FLASK_RUN_PORT")
_POLL_SECONDS = 0.02
_LOG_SECONDS = 0.1
"""A server logs an exception only after it has answered."""


class Http(Struct, frozen=True, kw_only=True):
    """How a service is asked. `path`, `headers` and `body` are templates."""

    path: str = "/"
    method: str = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    """None stands for the test's vars."""
    answer: str | None = None
    """A JSONPath. None stands for the whole reply."""
    ready: str | None = None
    """A path that gives a success once it is ready. None waits only for the port to open."""


class Service(Resident):
    key = "service"

    def __init__(
        self,
        home: Home,
        arguments: Sequence[str],
        http: Http,
        render: Callable[[Any, Mapping[str, Any]], Any],
        find_answer: Callable[[Any], list[Any]] | None,
    ) -> None:
        check_arguments(arguments, self.key, "command")
        super().__init__(home, arguments, http)
        self._http, self._render, self._find_answer = http, render, find_answer
        self._requests: dict[str, tuple[str, dict[str, str], bytes | None]] = {}

    def target(self, variables: Mapping[str, Any], max_tokens: int | None = None) -> ProgramTarget:
        target, http = super().target(variables, max_tokens), self._http
        with under(self.key):
            path, headers, body = self._render([http.path, http.headers, http.body], variables)
        if any(re.search(r"[\0\r\n]", f"{name}{value}") for name, value in headers.items()):
            raise Invalid("a header of the `service` holds a line break", "send that value in the `body`")
        if http.body is None and http.method != "GET":
            body = variables
        headers = {name.lower(): str(value) for name, value in headers.items()}
        if body is not None:
            headers.setdefault("content-type", "application/json")
            body = body.encode() if isinstance(body, str) else msgspec.json.encode(body, enc_hook=str)
        self._requests[target.digest] = str(path), headers, body
        return target

    @asynccontextmanager
    async def start(self, meter_for: MeterFor, meter: Meter) -> AsyncIterator[Started]:
        import aiohttp

        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = str(spare.getsockname()[1])
        arguments = [_PORT.sub(port, argument) for argument in self.arguments]
        node = f"{self.workspace.environ.get('NODE_OPTIONS', '')} --require {json.dumps(str(INSIDE / 'tickets.cjs'))}"
        environ = TICKETS | dict.fromkeys(_PORT_VARIABLES, port) | {"NODE_OPTIONS": node.strip()}
        # No connection is kept: one that the service closed while it was idle would look like a crash.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        async with (
            aiohttp.ClientSession(
                connector=connector, timeout=aiohttp.ClientTimeout(), cookie_jar=aiohttp.DummyCookieJar()
            ) as client,
            launched(self.workspace, self.folder, arguments, meter_for, environ, only_logs=True) as process,
        ):
            # Some servers listen on IPv4 alone and some on IPv6, and this name leads to both.
            ready = asyncio.create_task(self._until_ready(client, url := f"http://localhost:{port}", int(port)))
            try:
                await meter.wait_for(ready, process.exited, starting=True)
            finally:
                waited_in_vain = ready.cancel()
            if waited_in_vain:
                sign = f"answer `GET {self._http.ready}`" if self._http.ready else "listen"
                raise await process.last_words(meter, f"{sign} on the port in `PORT`")
            yield Started(process, lambda target, ticket: self._ask(client, url, process, target, ticket))

    async def _until_ready(self, client: "ClientSession", url: str, port: int) -> None:
        import aiohttp

        while True:
            with suppress(OSError, aiohttp.ClientError):
                if self._http.ready is None:
                    (await asyncio.open_connection("localhost", port))[1].close()
                    return
                async with client.get(url + self._http.ready, allow_redirects=False) as reply:
                    if reply.ok:
                        return
            await asyncio.sleep(_POLL_SECONDS)

    async def _ask(
        self, client: "ClientSession", url: str, process: Process, target: ProgramTarget, ticket: str
    ) -> str:
        import aiohttp

        (path, headers, body), method = self._requests[target.digest], self._http.method
        headers, data = headers | {"baggage": f"promptci={ticket}"}, bytearray()
        logged = process.logged_bytes
        try:
            async with client.request(method, url + path, headers=headers, data=body, allow_redirects=False) as reply:
                async for piece in reply.content.iter_any():
                    data += piece
                    if len(data) > MAX_OUTPUT_BYTES:
                        raise Failed(f"answered with more than {MAX_OUTPUT_BYTES >> 20} MiB")
        except aiohttp.ClientError as error:
            raise ConnectionError from error
        text = data.decode("utf-8-sig", "replace")
        if not 200 <= reply.status < 300:
            await asyncio.sleep(_LOG_SECONDS)
            log = process.log[logged - process.logged_bytes :] if process.logged_bytes > logged else b""
            details = f"{text[:2000]}{'…' if text[2000:] else ''}\n{log.decode(errors='replace')}"
            raise Failed(f"answered `{method} {self._http.path}` with status {reply.status}", details)
        return self._answer_in(text)

    def _answer_in(self, text: str) -> str:
        if self._find_answer is None:
            return text
        try:
            found = self._find_answer(msgspec.json.decode(text))
        except (ValueError, RecursionError):
            raise Failed("answered with something other than JSON, so `answer` cannot be read", text) from None
        if not found:
            raise Failed(f"answered with nothing at `{self._http.answer}`", text)
        value = found if found[1:] else found[0]
        return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
