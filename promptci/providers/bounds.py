"""The most tokens that a request can be billed, worked out offline."""

import unicodedata
from typing import Any

import msgspec

from promptci.digest import digest_bytes
from promptci.errors import Invalid
from promptci.request import Api, Model, Request

_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Keys keep their order: the order of a schema's properties changes what a model writes.
_encode = msgspec.json.Encoder(enc_hook=str).encode


def make_request(model: Model, api: Api, body: dict[str, Any], keep_reply: bool = False) -> Request:
    """The only way to make a `Request`. Raises `Invalid` if its cost cannot be bounded."""
    endpoint = model.endpoint
    wire = _encode(dict(sorted(body.items())))
    address = None if endpoint.built_in else (endpoint.base_url, endpoint.headers, endpoint.options)
    return Request(
        model=model,
        api=api,
        body=body,
        digest=digest_bytes(_encode((endpoint.client, address, api, keep_reply)) + wire),
        max_input_tokens=text_bound(wire) + endpoint.token_margin,
        max_output_tokens=0 if api == "embeddings" else _output_cap(body),
        keep_reply=keep_reply,
    )


def text_bound(text: bytes) -> int:
    """A token covers at least one byte, before or after Unicode normalisation.

    For a request, the JSON around each message stands in for the tokens that frame it.
    """
    if text.isascii():
        return len(text)
    return max(len(text), len(unicodedata.normalize("NFKC", text.decode()).encode()))


def _output_cap(body: dict[str, Any]) -> int:
    caps = [body[field] for field in _CAP_FIELDS if isinstance(body.get(field), int)]
    if not caps:
        raise Invalid("the request has no output cap", "set `max_tokens`")
    return int(max(caps))
