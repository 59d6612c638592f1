"""What the SDKs' aiohttp client lacks: TCP keep-alive, and word of when a request can have left this machine."""

import asyncio
import socket
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp

on_connected: ContextVar[Callable[[], None]] = ContextVar("on_connected", default=lambda: None)
"""Called once this task's request has a connection, with any proxy's tunnel and TLS in place."""

_SECONDS_TO_CONNECT = 15.0
_SECONDS_BETWEEN_PROBES = 30
"""Routers forget a connection that is silent for a few minutes, as one is while a model thinks."""


def use_own_connections(http_client: Any) -> None:
    """The client has a transport for each proxy and one for none. Each takes a function that makes its session."""
    for transport in filter(None, [http_client._transport, *http_client._mounts.values()]):
        transport.client = partial(_session, transport)


def _session(transport: Any) -> aiohttp.ClientSession:
    connector = _Connector(
        ssl=transport.ssl_context,
        limit=0,  # The rate limiter decides how many calls go at once.
        keepalive_timeout=transport.limits.keepalive_expiry,
        socket_factory=_socket_kept_alive,
    )
    return aiohttp.ClientSession(connector=connector)


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *arguments: Any, **options: Any) -> Any:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                connection = await super().connect(*arguments, **options)
        except TimeoutError:
            raise aiohttp.ClientConnectionError(f"no connection within {_SECONDS_TO_CONNECT:g} s") from None
        on_connected.get()()
        return connection


def _socket_kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    # macOS calls the first of these TCP_KEEPALIVE.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _SECONDS_BETWEEN_PROBES)
    return made
