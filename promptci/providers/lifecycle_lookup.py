"""Ask providers about their models' aliases and retirement. On any failure, use the table in `lifecycle.py`."""

import asyncio
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from msgspec.structs import replace

from promptci.core.request import Model
from promptci.providers.clients import missing_key, open_client
from promptci.providers.lifecycle import Lifecycle, listed

_TIMEOUT = 10.0


async def look_up(models: Collection[Model], environ: Mapping[str, str]) -> dict[Model, Lifecycle]:
    return dict(zip(models, await asyncio.gather(*(_look_up(model, environ) for model in models)), strict=True))


async def _look_up(model: Model, environ: Mapping[str, str]) -> Lifecycle:
    known, endpoint = listed(model), model.endpoint
    # A server that needs no key is a local one, whose models have no lifecycle.
    if endpoint.client not in ("anthropic", "openai") or not endpoint.key_variable or missing_key(endpoint, environ):
        return known
    try:
        client, _ = open_client(endpoint, environ, _TIMEOUT)
        async with client, asyncio.timeout(_TIMEOUT):
            reply = await client.models.retrieve(model.name)
        return (_from_anthropic if endpoint.client == "anthropic" else _from_openai)(model, reply, known)
    except Exception:  # A refusal, an outage, or a proxy whose reply has another shape.
        return known


def _from_anthropic(model: Model, reply: Any, known: Lifecycle) -> Lifecycle:
    if reply.lifecycle is None:  # A compatible server, which may only echo the id.
        return known
    resolved = reply.id if reply.id != model.name else known.resolves_to
    return Lifecycle(
        kind="alias" if resolved else "pinned",
        resolves_to=resolved,
        retires=reply.retires_at.date() if reply.retires_at else None,
        retired=reply.lifecycle == "retired",
        source="provider",
    )


def _from_openai(model: Model, reply: Any, known: Lifecycle) -> Lifecycle:
    """OpenAI does not say what an alias stands for."""
    if not reply.shutdown_date:
        answered = "shutdown_date" in reply.model_fields_set and known.retires is None
        return replace(known, source="provider") if answered else known
    return replace(known, retires=date.fromisoformat(reply.shutdown_date[:10]), source="provider")
