"""A loopback server that stands in for the providers while a program runs."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

import msgspec
from aiohttp import web

from promptci.core.errors import Unanswered
from promptci.providers.bounds import Body
from promptci.providers.protocols import PROTOCOLS
from promptci.support.collector import collector_paused
from promptci.targets.address import ACCESSES, BACKLOG, Address
from promptci.targets.meter import MeterFor

MAX_REQUEST_BYTES = 64 * 1024 * 1024

_TICKET = re.compile(r"\bpromptci=(\w+)")
_IMPORTING = {f"/importing/{each.sdk.module}": each.sdk.module for each in PROTOCOLS.values()}
_decode = msgspec.json.Decoder(Body).decode


@asynccontextmanager
async def gateway(address: Address, meter_for: MeterFor) -> AsyncIterator[None]:
    async def serve(request: web.BaseRequest) -> web.Response:
        response = await _serve(request, meter_for, address.keys)
        # A client that was made at import time may be used from several event loops, and a connection cannot be.
        response.force_close()
        return response

    server = web.Server(serve, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, address.listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


async def _serve(request: web.BaseRequest, meter_for: MeterFor, keys: set[str]) -> web.Response:
    protocol = next((each for each in PROTOCOLS.values() if each.serves(request.path)), None)
    if sdk := _IMPORTING.get(request.path):  # So that we import ours while the program imports its own.
        with collector_paused():
            for module in (sdk, "genai_prices.data"):
                import_module(module)
        return web.Response(status=204)
    if request.method != "POST":  # This does not fail the run: a program can often do without a look-up.
        return _error(404, _no_route(request))
    ticket = _TICKET.search(",".join(request.headers.getall("baggage", ())))
    try:
        meter = meter_for(ticket[1] if ticket else None)
    except Unanswered as fault:
        return _error(400, fault)
    if protocol is None:
        return _error(404, meter.refuse(_no_route(request)))
    sent = (request.headers.get(each.key_header, "").removeprefix(each.key_prefix) for each in ACCESSES)
    if keys.isdisjoint((*sent, request.query.get("key"))):
        message = f"the program sent a key of its own; have it read {protocol.access.key_variable}"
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


def _no_route(request: web.BaseRequest) -> Unanswered:
    *titles, last = (each.title for each in PROTOCOLS.values())
    served = f"it serves {', '.join(titles)} and {last}"
    return Unanswered("rejected", f"the gateway has no `{request.method} {request.path[:200]}`; {served}")


def _error(status: int, fault: Unanswered) -> web.Response:
    """An error that Anthropic's and OpenAI's SDKs both read. They must not retry it, since promptci already has."""
    error = {"type": "invalid_request_error", "code": fault.cause, "message": f"promptci: {fault.message}"}
    return web.json_response({"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"})
