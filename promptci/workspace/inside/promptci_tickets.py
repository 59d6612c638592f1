"""Carry a sample's ticket from where its work starts to its model calls, in a process that serves many samples.

The ticket travels in the W3C `baggage` header. Libraries are patched as they are imported, so none is loaded for this.
"""

from __future__ import annotations

import contextvars
import functools
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any

TICKET: contextvars.ContextVar[str | None] = contextvars.ContextVar("promptci_ticket", default=None)

_GATEWAY = os.environ.get("PROMPTCI_GATEWAY", "-") + "/"


def _take(baggage: str | None) -> None:
    found = re.search(r"promptci=(\w+)", baggage or "")
    TICKET.set(found[1] if found else None)


def _baggage(url: object) -> dict[str, str]:
    """Only the gateway is told the ticket."""
    ticket = TICKET.get() or os.environ.get("PROMPTCI_TICKET")
    return {"baggage": f"promptci={ticket}"} if ticket and str(url).startswith(_GATEWAY) else {}


def _before(owner: Any, name: str, step: Callable[..., object]) -> None:
    """Has `step` see the arguments of each call of a method, before the method does."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def patched(*arguments: Any, **options: Any) -> Any:
        step(*arguments, **options)
        return method(*arguments, **options)

    setattr(owner, name, patched)


def _httpx(module: Any) -> None:
    for client in (module.Client, module.AsyncClient):
        _before(client, "send", lambda self, request, **_: request.headers.update(_baggage(request.url)))


def _aiohttp(module: Any) -> None:
    _before(module.ClientRequest, "send", lambda self, *_: self.headers.update(_baggage(self.url)))


def _http_client(module: Any) -> None:
    def add(self: Any, *_: Any, **__: Any) -> None:
        for header in _baggage(f"http://{self.host}:{self.port}/").items():
            self.putheader(*header)

    _before(module.HTTPConnection, "endheaders", add)


def _thread_pool(module: Any) -> None:
    submit = module.ThreadPoolExecutor.submit

    def with_ticket(ticket: str | None, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        TICKET.set(ticket)
        return work(*arguments, **options)

    module.ThreadPoolExecutor.submit = lambda self, /, *arguments, **options: submit(
        self, with_ticket, TICKET.get(), *arguments, **options
    )


def _starlette(module: Any) -> None:
    call = module.Starlette.__call__

    # A coroutine function, since servers tell ASGI's versions apart by that.
    async def patched(self: Any, scope: Any, receive: Any, send: Any) -> None:
        _take(dict(scope.get("headers", ())).get(b"baggage", b"").decode("latin-1"))
        await call(self, scope, receive, send)

    module.Starlette.__call__ = patched


def _flask(module: Any) -> None:
    _before(module.Flask, "wsgi_app", lambda self, environ, *_: _take(environ.get("HTTP_BAGGAGE")))


def _http_server(module: Any) -> None:
    parse = module.BaseHTTPRequestHandler.parse_request

    def patched(self: Any) -> bool:
        if parsed := parse(self):
            _take(self.headers.get("baggage"))
        return bool(parsed)

    module.BaseHTTPRequestHandler.parse_request = patched


_PATCHES = {
    "httpx": _httpx,
    "httpx2": _httpx,
    "aiohttp.client_reqrep": _aiohttp,
    "http.client": _http_client,
    "concurrent.futures.thread": _thread_pool,
    "starlette.applications": _starlette,
    "flask.app": _flask,
    "http.server": _http_server,
}


class _Patcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in ("openai", "anthropic"):
            _announce(name)
        if name not in _PATCHES:
            return None
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader and spec.has_location:
            load = spec.loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                _patch(module)

            spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec


def _announce(sdk: str) -> None:
    """promptci is about to need the same SDK, and can import it meanwhile."""
    import socket

    with suppress(OSError, ValueError), socket.socket() as gateway:
        gateway.connect(("127.0.0.1", int(_GATEWAY.rpartition(":")[2].rstrip("/"))))
        gateway.sendall(f"GET /importing/{sdk} HTTP/1.0\r\n\r\n".encode())


def _patch(module: Any) -> None:
    # With a version that is built differently, calls carry no ticket, so samples run one at a time.
    with suppress(AttributeError, KeyError):
        _PATCHES[module.__name__](module)


def install() -> None:
    sys.meta_path.insert(0, _Patcher())
    for name in _PATCHES.keys() & sys.modules.keys():
        _patch(sys.modules[name])
