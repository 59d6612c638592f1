"""Send one request, once."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from promptci.providers.clients import open_client
from promptci.providers.failures import AttemptFailed, status_failure
from promptci.providers.replies import UnreadableReply, read_reply
from promptci.request import Endpoint, Request
from promptci.sample import Sample

_PATHS = {
    "messages": "/v1/messages",
    "responses": "/responses",
    "chat": "/chat/completions",
    "embeddings": "/embeddings",
}


class Transport:
    def __init__(self, environ: Mapping[str, str], timeout: float) -> None:
        self._environ = environ
        self._timeout = timeout
        self._clients: dict[Endpoint, Any] = {}

    async def send(self, request: Request) -> Sample:
        """Raises `AttemptFailed`."""
        import httpx2

        endpoint = request.model.endpoint
        if endpoint not in self._clients:
            self._clients[endpoint] = open_client(endpoint, self._environ, self._timeout)
        started = time.monotonic()
        try:
            # The SDK's timeout covers each read, so a reply that trickles in would escape it.
            async with asyncio.timeout(self._timeout):
                # `post` keeps the SDK's sign-in and routing, and skips its slow parameter transforms.
                response = await self._clients[endpoint].post(
                    _PATHS[request.api], body=request.body, cast_to=httpx2.Response
                )
            return read_reply(request, response.content, time.monotonic() - started)
        except UnreadableReply as error:
            raise AttemptFailed("transient", str(error), billed=True) from None
        except TimeoutError:
            raise AttemptFailed("transient", f"no answer within {self._timeout:g} s", billed=True) from None
        except Exception as error:
            if isinstance(reply := getattr(error, "response", None), httpx2.Response):
                raise status_failure(request, reply.status_code, reply.text, reply.headers) from None
            raise AttemptFailed("transient", f"{endpoint.name}: {error}", billed=True) from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
