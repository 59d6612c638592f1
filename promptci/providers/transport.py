"""Send one request, once."""

import asyncio
import math
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from promptci.core.errors import Unanswered
from promptci.core.request import Endpoint, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import encode_body
from promptci.providers.clients import open_client
from promptci.providers.failures import AttemptFailed, status_failure, stop_provider
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.base import UnreadableReply
from promptci.providers.replies import read_reply

# A redirect would send the request, and any secret header, somewhere that nobody configured.
# The SDK's timeout covers each read, so a reply that trickles in would escape it: `Transport` keeps its own.
_OPTIONS = {"follow_redirects": False, "timeout": None}
_SAME_BURST = 1.0
"""Requests sent within this many seconds of each other may reach a server's queue in either order."""

Envelope = tuple[Any, list[tuple[bytes, bytes]]]
"""The URL and the headers that the SDK gave a request."""


class Transport:
    """The connection to one endpoint. Making one imports its SDK, and may raise `AttemptFailed`."""

    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        try:
            self._client, self._http_client = open_client(endpoint, environ, timeout)
        except Unanswered as problem:
            raise AttemptFailed(problem.cause, problem.message, stops="provider") from None
        except Exception as error:
            raise self._unusable(error) from None
        import httpx2

        self._http = httpx2
        self._has_fixed_key = endpoint.client in ("anthropic", "openai") and bool(self._client.api_key)
        self._envelopes: dict[str, Envelope] = {}
        self._reusable: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self._timers: dict[asyncio.Timeout, asyncio.TimerHandle] = {}
        self._last_answer = (math.inf, 0.0)
        """When the latest answer was asked for, and when it came."""

    async def send(self, request: Request) -> Sample:
        """Raises `AttemptFailed`."""
        sent = self._loop.time()
        limit = asyncio.timeout(None)
        self._watch(limit, sent)
        try:
            async with limit:
                response = await self._post(request)
        except Exception as error:
            raise self._timed_out() if limit.expired() else self._failure(request, error) from None
        finally:
            self._timers.pop(limit).cancel()
        if not response.is_success:
            raise status_failure(request, response.status_code, response.text, response.headers)
        self._last_answer = (sent, answered := self._loop.time())
        try:
            return read_reply(request, response.content, answered - sent)
        except UnreadableReply as error:
            raise AttemptFailed("transient", f"{self._endpoint.name}: {error}", billed=True, retry="fault") from None

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, request: Request) -> Any:
        """Building a request is half of the SDK's work for a call. Once it builds the same twice, that is reused."""
        path, body = PROTOCOLS[request.api].outgoing(request)
        if path in self._reusable:
            url, headers = self._envelopes[path]
            built = self._http.Request("POST", url, headers=headers, content=encode_body(body))
            return await self._http_client.send(built, follow_redirects=False)
        # `post` keeps the SDK's sign-in and routing, and skips its slow parameter transforms.
        response = await self._client.post(path, body=body, cast_to=self._http.Response, options=_OPTIONS)
        if self._has_fixed_key:
            headers = [header for header in response.request.headers.raw if header[0].lower() != b"content-length"]
            if self._envelopes.get(path) == (envelope := (response.request.url, headers)):
                self._reusable.add(path)
            self._envelopes[path] = envelope
        return response

    def _watch(self, limit: asyncio.Timeout, sent: float) -> None:
        """Ends the call at its deadline, which may have moved by the time that it comes."""
        if (deadline := self._deadline(sent)) > self._loop.time() or limit not in self._timers:
            self._timers[limit] = self._loop.call_at(deadline, self._watch, limit, sent)
        else:
            limit.reschedule(deadline)

    def _deadline(self, sent: float) -> float:
        """A server may queue requests. While it answers those ahead of one, that one's time has not started."""
        asked, answered = self._last_answer
        return (max(sent, answered) if asked <= sent + _SAME_BURST else sent) + self._timeout

    def _timed_out(self) -> AttemptFailed:
        message = f"{self._endpoint.name} timed out, with no answer within {self._timeout:g} s; see --timeout"
        return AttemptFailed("transient", message, billed=True, retry="timeout")

    def _failure(self, request: Request, error: Exception) -> AttemptFailed:
        import aiohttp

        name, httpx2 = self._endpoint.name, self._http
        if isinstance(reply := getattr(error, "response", None), httpx2.Response):
            return status_failure(request, reply.status_code, reply.text, reply.headers)
        causes = list(_causes(error))
        # The SDKs' own classes do not tell a connection that was never made from one that broke.
        if any(isinstance(cause, aiohttp.ClientConnectorError) for cause in causes):
            address = urlsplit(str(self._client.base_url)).netloc.rpartition("@")[2]
            message = f"cannot connect to {name} at {address}; check that it is running, and its address ({causes[-1]})"
            return AttemptFailed("transient", message, retry="fault")
        bad_address = any(isinstance(cause, httpx2.UnsupportedProtocol) for cause in causes)
        if not bad_address and any(isinstance(cause, httpx2.HTTPError | aiohttp.ClientError) for cause in causes):
            return AttemptFailed(
                "transient", f"the connection to {name} broke ({causes[-1]})", billed=True, retry="fault"
            )
        return self._unusable(causes[-1])

    def _unusable(self, error: BaseException) -> AttemptFailed:
        """Nothing was sent."""
        said = f"{type(error).__name__}: {error}"
        return stop_provider(f"{self._endpoint.name} cannot be called; check its address and credentials ({said})")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
