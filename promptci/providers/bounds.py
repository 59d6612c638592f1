"""The most tokens that a request can be billed, worked out offline from what goes over the wire."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import msgspec

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import Api, Model, Request
from promptci.support.digest import digest_bytes
from promptci.support.problems import Invalid

Body = dict[str, Any]

FEATURE_PROMPT_TOKENS = 1024
"""Covers the hidden prompt that a provider adds for tools, and the one for an output schema."""
CLAUDE_IMAGE_TOKENS = 4_800
IMAGE_TOKENS = 50_000
"""The most for an image of any size on OpenAI's models. A file's size is no guide."""

_CAP_FIELDS: dict[str, tuple[str, ...]] = {
    "messages": ("max_tokens",),
    "responses": ("max_output_tokens",),
    "chat": ("max_tokens", "max_completion_tokens"),
}
_UNBOUNDED_FIELDS = {
    "audio": "asks for audio",
    "background": "leaves the request running on the server",
    "container": "runs code on the server",
    "context_management": "lets the server make further model calls",
    "conversation": "adds a stored conversation",
    "fallbacks": "lets the server call other models",
    "mcp_servers": "runs tools on the server",
    "models": "lets the server call other models",
    "n_predict": "overrides the output cap",
    "plugins": "runs tools on the server",
    "previous_response_id": "adds a stored conversation",
    "prompt": "adds a stored prompt",
    "stream": "hides the usage",
    "web_search_options": "runs searches on the server",
}
_CLIENT_TOOLS = (None, "function", "custom")
_IMAGE_BLOCKS = ("image", "image_url", "input_image")
_TEXT_BLOCKS = (
    *(None, "message", "text", "input_text", "output_text", "refusal", "search_result"),
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text"),
    *("tool_use", "tool_result", "function_call", "function_call_output"),
    *("custom_tool_call", "custom_tool_call_output"),
)
# Keys keep their order: the order of a schema's properties changes what a model writes.
encode_body = msgspec.json.Encoder(enc_hook=str).encode


def make_request(model: Model, api: Api, body: Body, keep_reply: bool = False) -> Request:
    """The only way to make a `Request`, from anyone's body. Raises `Invalid` if its cost cannot be bounded."""
    endpoint = model.endpoint
    try:
        wire = encode_body(dict(sorted(body.items())))
    except UnicodeEncodeError:
        raise Invalid("the request holds half of a surrogate pair", "write the whole character") from None
    input_tokens, output_tokens = text_bound(wire) + endpoint.token_margin, 0
    if api != "embeddings":
        _refuse_unbounded(body)
        choices = _whole_number(body, "n", 1) * _whole_number(body, "best_of", 1)
        input_tokens = (input_tokens + _feature_tokens(body) + _image_tokens(model, body)) * choices
        output_tokens = _output_cap(api, body) * choices
        if prediction := body.get("prediction"):
            output_tokens += text_bound(encode_body(prediction))  # What the model does not use is billed as output.
    if input_tokens + output_tokens > MAX_AMOUNT:
        raise Invalid(f"the request could be billed more than {MAX_AMOUNT:,} tokens", "lower `max_tokens` or `n`")
    address = (
        (endpoint.headers or None) if endpoint.built_in else (endpoint.base_url, endpoint.headers, endpoint.options)
    )
    return Request(
        model=model,
        api=api,
        body=body,
        digest=digest_bytes(encode_body((endpoint.client, address, api, keep_reply)) + wire),
        max_input_tokens=input_tokens,
        max_output_tokens=output_tokens,
        keep_reply=keep_reply,
    )


def capped(model: Model, api: Api, body: Body, default: int) -> Body:
    """A program's body with its output cap, or else `default`, in the one field that this server obeys."""
    if api == "embeddings":
        return body
    fields = _CAP_FIELDS[api]
    cap = max((_whole_number(body, name, 0) for name in fields), default=0) or default
    others = {name: value for name, value in body.items() if name not in fields}
    return others | {model.endpoint.cap_field if api == "chat" else fields[0]: cap}


def text_bound(text: bytes) -> int:
    """A token covers at least one byte, before or after Unicode normalisation.

    For a request, the JSON around each message stands in for the tokens that frame it.
    """
    if text.isascii():
        return len(text)
    return max(len(text), len(unicodedata.normalize("NFKC", text.decode()).encode()))


def _unbounded(what: str, step: str) -> Invalid:
    return Invalid(f"{what}, so the request's cost cannot be bounded", step)


def _refuse_unbounded(body: Body) -> None:
    for name, value in body.items():
        # An empty `web_search_options` switches searching on.
        if name in _UNBOUNDED_FIELDS and value not in (None, False, []):
            raise _unbounded(f"`{name}` {_UNBOUNDED_FIELDS[name]}", "leave it out")
    if _field(body.get("reasoning"), "mode") == "pro":
        raise _unbounded("`reasoning.mode: pro` lets the server make further model calls", "leave it out")
    for tool in _items(body.get("tools")):
        if (kind := _field(tool, "type")) not in _CLIENT_TOOLS:
            raise _unbounded(f"the tool `{kind}` is the provider's own", "use only tools that you define")


def _whole_number(body: Body, name: str, default: int) -> int:
    value = body.get(name)
    if value is None:
        return default
    # Some servers read 0 or -1 as no limit.
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise Invalid(f"`{name}` must be a whole number, 1 or more")
    return value


def _output_cap(api: Api, body: Body) -> int:
    fields = _CAP_FIELDS[api]
    if cap := max([_whole_number(body, name, 0) for name in fields]):
        return cap
    raise _unbounded("there is no output cap", f"set `{fields[0]}`")


def _feature_tokens(body: Body) -> int:
    """A server rewrites tools and schemas in its own words, so their JSON counts a second time."""
    features = (
        body.get("tools"),
        body.get("functions"),
        body.get("response_format"),
        body.get("output_format"),
        _field(body.get("output_config"), "format"),
        _field(body.get("text"), "format"),
    )
    return sum([text_bound(encode_body(feature)) + FEATURE_PROMPT_TOKENS for feature in features if feature])


def _image_tokens(model: Model, body: Body) -> int:
    """What images add to the bound, less their data, which was counted as text."""
    total = 0
    for name in ("system", "instructions", "messages", "input"):
        for block in _images(body.get(name)):
            url = block.get("image_url")
            data = _field(block.get("source"), "data") or _field(url, "url") or url
            if not isinstance(data, str) or (url and not data.startswith("data:")):
                raise _unbounded("an image is given by its URL or file id", "send the image itself, in base64")
            total += (CLAUDE_IMAGE_TOKENS if "claude-" in model.name else IMAGE_TOKENS) - len(data)
    return total


def _images(blocks: object) -> Iterator[Body]:
    """Refuses any block that is not known to be an image or text."""
    for block in _items(blocks):
        if not isinstance(block, dict):
            continue
        kind = block.get("type")
        if kind in _IMAGE_BLOCKS:
            yield block
        elif kind == "document" and _field(block.get("source"), "type") in ("text", "content"):
            yield from _images(block["source"].get("content"))
        elif kind not in _TEXT_BLOCKS:
            raise _unbounded(f"the request holds content of type `{kind}`", "send text and images only")
        elif block.get("audio") or (kind is None and "id" in block and "role" not in block):
            raise _unbounded("the request refers to content that the server has stored", "send the text itself")
        else:
            for name in ("content", "output"):
                if not isinstance(inner := block.get(name, ""), str):
                    yield from _images(inner)


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _items(value: object) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value] if isinstance(value, dict) else ()
