"""A loopback server that stands in for the providers during one run of a program."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiohttp import web

from promptci.core.errors import Unanswered
from promptci.providers.bounds import Body
from promptci.providers.protocols import PROTOCOLS
from promptci.targets.meter import Meter

MAX_REQUEST_BYTES = 64 * 1024 * 1024

_HOST = "127.0.0.1"
_ACCESSES = tuple(dict.fromkeys(protocol.access for protocol in PROTOCOLS.values()))
_decode = msgspec.json.Decoder(Body).decode


@asynccontextmanager
async def gateway(meter: Meter) -> AsyncIterator[dict[str, str]]:
    """Yields the environment variables that point a program's SDKs here. Each run has its own port and key."""
    key = f"sk-promptci-{secrets.token_hex(16)}"
    server = web.Server(lambda request: _serve(request, meter, key), access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, 0).start()
        url = f"http://{_HOST}:{runner.addresses[0][1]}"
        keys = {access.key_variable: key for access in _ACCESSES}
        yield keys | {name: url + access.url_suffix for access in _ACCESSES for name in access.url_variables}
    finally:
        await runner.cleanup()


async def _serve(request: web.BaseRequest, meter: Meter, key: str) -> web.Response:
    protocol = next((each for each in PROTOCOLS.values() if each.serves(request.path)), None)
    if protocol is None or request.method != "POST":
        *titles, last = (each.title for each in PROTOCOLS.values())
        served = f"it serves {', '.join(titles)} and {last}"
        fault = Unanswered("rejected", f"the gateway has no `{request.method} {request.path[:200]}`; {served}")
        # Only a POST fails the run: a program can often do without a look-up, such as the list of models.
        return _error(404, meter.refuse(fault) if request.method == "POST" else fault)
    if key not in (request.headers.get(each.key_header, "").removeprefix(each.key_prefix) for each in _ACCESSES):
        variables = " or ".join(each.key_variable for each in _ACCESSES)
        message = f"the program sent a key of its own; have it read {variables}"
        return _error(401, meter.refuse(Unanswered("rejected", message)))
    try:
        body = _decode(await request.clone(client_max_size=MAX_REQUEST_BYTES).read())
    except web.HTTPRequestEntityTooLarge:
        message = f"the program sent a request of more than {MAX_REQUEST_BYTES >> 20} MiB"
        return _error(413, meter.refuse(Unanswered("rejected", message)))
    except (ValueError, RecursionError, web.RequestPayloadError) as error:
        return _error(400, meter.refuse(Unanswered("rejected", f"the program's request is not a JSON object: {error}")))
    except ConnectionError:
        return web.Response(status=400)
    body = protocol.incoming(request.path, body)
    forwarded = protocol.access.forwarded_headers
    headers = tuple((name, request.headers[name]) for name in forwarded if name in request.headers)
    try:
        reply = await meter.call(protocol, body, headers)
    except Unanswered as fault:
        return _error(402 if fault.cause == "budget" else 400, fault)
    if body.get("stream") and protocol.generates:
        try:
            return web.Response(body=protocol.stream(body, reply), content_type="text/event-stream")
        except (AttributeError, LookupError, TypeError) as error:
            message = f"the provider's reply is malformed, so it cannot be streamed ({type(error).__name__}: {error})"
            return _error(400, meter.refuse(Unanswered("transient", message)))
    return web.Response(body=msgspec.json.encode(reply), content_type="application/json")


def _error(status: int, fault: Unanswered) -> web.Response:
    """An error that Anthropic's and OpenAI's SDKs both read. They must not retry it, since promptci already has."""
    error = {"type": "invalid_request_error", "code": fault.cause, "message": f"promptci: {fault.message}"}
    return web.json_response({"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"})
