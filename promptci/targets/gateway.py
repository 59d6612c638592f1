"""A loopback server that stands in for both providers during one run of a program."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web

from promptci.core.errors import Unanswered
from promptci.core.request import Api
from promptci.targets.meter import Meter
from promptci.targets.streams import event_stream

MAX_REQUEST_BYTES = 64 * 1024 * 1024

_HOST = "127.0.0.1"
_ROUTES: dict[str, Api] = {
    "/messages": "messages",
    "/responses": "responses",
    "/chat/completions": "chat",
    "/embeddings": "embeddings",
}
# They change what a body means, so the provider must see them.
_PASSED_ON = ("anthropic-version", "anthropic-beta")
_decode = msgspec.json.Decoder(dict[str, Any]).decode


@asynccontextmanager
async def gateway(meter: Meter) -> AsyncIterator[dict[str, str]]:
    """Yields the variables that lead either SDK here. The port and the key serve this one run."""
    key = f"sk-promptci-{secrets.token_hex(16)}"
    server = web.Server(lambda request: _serve(request, meter, key), access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, 0).start()
        url = f"http://{_HOST}:{runner.addresses[0][1]}"
        yield {
            "ANTHROPIC_API_KEY": key,
            "ANTHROPIC_BASE_URL": url,
            "OPENAI_API_KEY": key,
            "OPENAI_BASE_URL": f"{url}/v1",
            # The names that LangChain and LiteLLM read.
            "ANTHROPIC_API_URL": url,
            "ANTHROPIC_API_BASE": url,
            "OPENAI_API_BASE": f"{url}/v1",
        }
    finally:
        await runner.cleanup()


async def _serve(request: web.BaseRequest, meter: Meter, key: str) -> web.Response:
    api = _ROUTES.get(request.path.removeprefix("/v1").rstrip("/"))
    if api is None or request.method != "POST":
        served = "it serves Messages, Responses, Chat Completions and embeddings"
        fault = Unanswered("rejected", f"the gateway has no `{request.method} {request.path[:200]}`; {served}")
        # A program may well go on without a look-up, such as the list of models.
        return _error(404, meter.refuse(fault) if request.method == "POST" else fault)
    if key not in (request.headers.get("x-api-key"), request.headers.get("authorization", "").removeprefix("Bearer ")):
        message = "the program sent a key of its own; have it read ANTHROPIC_API_KEY or OPENAI_API_KEY"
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
    headers = tuple((name, request.headers[name]) for name in _PASSED_ON if name in request.headers)
    try:
        reply = await meter.call(api, body, headers if api == "messages" else ())
    except Unanswered as fault:
        return _error(402 if fault.cause == "budget" else 400, fault)
    if body.get("stream") and api != "embeddings":
        try:
            return web.Response(body=event_stream(api, body, reply), content_type="text/event-stream")
        except (AttributeError, LookupError, TypeError) as error:
            message = f"the provider's reply is malformed, so it cannot be streamed ({type(error).__name__}: {error})"
            return _error(400, meter.refuse(Unanswered("transient", message)))
    return web.Response(body=msgspec.json.encode(reply), content_type="application/json")


def _error(status: int, fault: Unanswered) -> web.Response:
    """In a shape that both SDKs read, and that neither tries again: what could be retried already has been."""
    error = {"type": "invalid_request_error", "code": fault.cause, "message": f"promptci: {fault.message}"}
    return web.json_response({"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"})
