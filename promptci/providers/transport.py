"""Make one attempt at a request. Retries are the caller's job."""

import asyncio
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from promptci.core.amount import MAX_AMOUNT
from promptci.core.errors import Unanswered
from promptci.core.request import DEFAULT_TIMEOUT, Endpoint, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, encode_body
from promptci.providers.clients import open_client
from promptci.providers.failures import AttemptFailed, failure_in_success, proxy_refusal, status_failure, stop_provider
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.base import UnreadableReply
from promptci.providers.replies import read_refusal, read_reply

# A redirect would send the request, and any secret header, somewhere that nobody configured.
# The SDK's timeout restarts at each read, so a slow reply could last for ever. `Transport` times the whole call.
_OPTIONS = {"follow_redirects": False, "timeout": None}
_SAME_BURST = 1.0
"""Requests sent within this many seconds of each other may reach a server's queue in either order."""
_SECONDS_TO_COUNT = 20
_SLOWEST_TOKENS_A_SECOND = 20
"""With no timeout given, a call is allowed the time to write its whole output cap at this speed."""

UrlAndHeaders = tuple[Any, list[tuple[bytes, bytes]]]


class Transport:
    """The connection to one endpoint. Making one imports its SDK, and may raise `AttemptFailed`."""

    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str], timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        try:
            self._client, self._http_client = open_client(endpoint, environ, timeout or DEFAULT_TIMEOUT)
        except Unanswered as problem:
            raise AttemptFailed(problem.cause, problem.message, stops="provider") from None
        except Exception as error:
            if isinstance(error, OSError) and (path := environ.get("SSL_CERT_FILE")):
                message = f"SSL_CERT_FILE names {path}, which gives no certificates; correct or unset it ({error})"
                raise stop_provider(message) from None
            raise self._unusable(error) from None
        import httpx2

        from promptci.providers import connections

        connections.use_own_connections(self._http_client)
        self._on_connected = connections.on_connected
        self._http = httpx2
        self._has_fixed_key = endpoint.client in ("anthropic", "openai") and bool(self._client.api_key)
        self._last_built: dict[str, UrlAndHeaders] = {}
        self._reusable: set[str] = set()
        self._http_client.event_hooks["request"].append(self._note_repeat)
        self._loop = asyncio.get_running_loop()
        self._timers: dict[asyncio.Timeout, asyncio.TimerHandle] = {}
        self._last_answer = (math.inf, 0.0)
        """For the latest successful call: when it was sent, and when its reply came."""

    async def send(self, request: Request, on_connected: Callable[[], None]) -> Sample:
        """Until `on_connected` is called, nothing has been sent or can be billed. Raises `AttemptFailed`."""
        connected = False

        def note_connection() -> None:
            nonlocal connected
            connected = True
            on_connected()

        self._on_connected.set(note_connection)
        allowed = self._timeout or max(DEFAULT_TIMEOUT, request.max_output_tokens / _SLOWEST_TOKENS_A_SECOND)
        sent = self._loop.time()
        limit = asyncio.timeout(None)
        self._enforce_deadline(limit, sent, allowed)
        try:
            async with limit:
                response = await self._post(request)
        except Exception as error:
            if limit.expired():
                raise self._timed_out(allowed) if connected else self._unreached(f"waited {allowed:g} s") from None
            if not isinstance(response := getattr(error, "response", None), self._http.Response):
                raise self._failure(request, error, connected) from None
        finally:
            self._timers.pop(limit).cancel()
        if not response.is_success:
            if refusal := read_refusal(request, response.status_code, response.text, self._loop.time() - sent):
                return refusal
            raise status_failure(request, response.status_code, response.text, response.headers)
        self._last_answer = (sent, answered := self._loop.time())
        try:
            return read_reply(request, response.content, answered - sent)
        except UnreadableReply as error:
            unreadable = AttemptFailed("transient", f"{self._endpoint.name}: {error}", billed=True, retry="fault")
            raise failure_in_success(request, response.text, response.headers) or unreadable from None

    async def count(self, path: str, body: Body) -> int:
        """What a counting route says. It is free. Raises `AttemptFailed`."""
        try:
            async with asyncio.timeout(_SECONDS_TO_COUNT):
                response = await self._client.post(path, body=body, cast_to=self._http.Response, options=_OPTIONS)
            if type(tokens := response.json()["input_tokens"]) is not int or not 0 < tokens <= MAX_AMOUNT:
                raise ValueError(f"the count is {tokens!r}")
        except Exception as error:
            status = getattr(error, "status_code", 500)
            message = f"{self._endpoint.name} gave no count at {path} ({type(error).__name__}: {error})"
            raise AttemptFailed("transient" if status == 429 or status >= 500 else "rejected", message) from None
        return tokens

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, request: Request) -> Any:
        """Building the URL and headers is half of the SDK's CPU time for a call.

        So once it has built the same ones twice in a row for a path, later calls reuse them and skip the SDK.
        """
        path, body = PROTOCOLS[request.api].outgoing(request)
        if path in self._reusable:
            url, headers = self._last_built[path]
            built = self._http.Request("POST", url, headers=headers, content=encode_body(body))
            return await self._http_client.send(built, follow_redirects=False)
        # `post` keeps the SDK's sign-in and routing, and skips its slow parameter transforms.
        response = await self._client.post(path, body=body, cast_to=self._http.Response, options=_OPTIONS)
        if self._has_fixed_key:
            self._last_built[path] = _url_and_headers(response.request)
        return response

    async def _note_repeat(self, built: Any) -> None:
        """Called as a request is about to go. Waiting for its reply would leave a whole burst of calls to the SDK."""
        for path in self._last_built.keys() - self._reusable:
            if self._last_built[path] == _url_and_headers(built):
                self._reusable.add(path)

    def _enforce_deadline(self, limit: asyncio.Timeout, sent: float, allowed: float) -> None:
        """Times the call out at its deadline, or sets the timer again if the deadline has moved."""
        if (deadline := self._clock_started(sent) + allowed) > self._loop.time() or limit not in self._timers:
            self._timers[limit] = self._loop.call_at(deadline, self._enforce_deadline, limit, sent, allowed)
        else:
            limit.reschedule(deadline)

    def _clock_started(self, sent: float) -> float:
        """A server may queue requests, so a call's timeout restarts whenever a call ahead of it is answered."""
        asked, answered = self._last_answer
        return max(sent, answered) if asked <= sent + _SAME_BURST else sent

    def _timed_out(self, allowed: float) -> AttemptFailed:
        message = f"{self._endpoint.name} timed out, with no answer within {allowed:g} s; see --timeout"
        return AttemptFailed("transient", message, billed=True, retry="timeout")

    def _failure(self, request: Request, error: Exception, connected: bool) -> AttemptFailed:
        import aiohttp

        httpx2 = self._http
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, aiohttp.ClientHttpProxyError):
                # Its own text holds the proxy's address, and with it any password.
                said = f"the proxy answered HTTP {cause.status}"
                return proxy_refusal(request, said) if cause.status in (401, 403, 407) else self._unreached(said)
        if connected and any(isinstance(cause, httpx2.HTTPError | aiohttp.ClientError) for cause in causes):
            message = f"the connection to {self._endpoint.name} broke ({causes[-1]})"
            return AttemptFailed("transient", message, billed=True, retry="fault")
        if any(isinstance(cause, aiohttp.ClientConnectorCertificateError) for cause in causes):
            step = "to trust your own authority, name its certificate in SSL_CERT_FILE"
            return stop_provider(f"{self._endpoint.name}'s certificate is not trusted; {step} ({causes[-1]})")
        if any(isinstance(cause, aiohttp.ClientConnectionError | aiohttp.ClientResponseError) for cause in causes):
            return self._unreached(str(causes[-1]))
        return self._unusable(causes[-1])

    def _unreached(self, why: str) -> AttemptFailed:
        name, address = self._endpoint.name, urlsplit(str(self._client.base_url)).netloc.rpartition("@")[2]
        message = f"cannot connect to {name} at {address}; check that it is running, and its address ({why})"
        return AttemptFailed("transient", message, retry="fault")

    def _unusable(self, error: BaseException) -> AttemptFailed:
        """For an error raised before anything was sent, so nothing was billed."""
        said = f"{type(error).__name__}: {error}"
        return stop_provider(f"{self._endpoint.name} cannot be called; check its address and credentials ({said})")


def _url_and_headers(built: Any) -> UrlAndHeaders:
    return built.url, [header for header in built.headers.raw if header[0].lower() != b"content-length"]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
