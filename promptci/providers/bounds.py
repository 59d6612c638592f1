"""The most tokens that a request can be billed, worked out offline from its body."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from promptci.core.request import Model
from promptci.providers.media import image_bound, pdf_guess
from promptci.support.problems import Invalid

Body = dict[str, Any]
"""A JSON object that goes over the wire: a request, a reply, or a part of either."""

FEATURE_PROMPT_TOKENS = 1024
"""Covers the hidden prompt that a provider adds for tools, or the one for an output schema."""

_CLIENT_TOOLS = (None, "function", "custom")
"""The types of tool that the caller runs itself. The provider runs any other, at a cost that we cannot limit."""
_DOCUMENTS = ("document", "input_file")
# Keys keep their order: the order of a schema's properties changes what a model writes.
encode_body = msgspec.json.Encoder(enc_hook=str).encode


class Fields(Struct, frozen=True, kw_only=True):
    """The names that a protocol's request bodies use."""

    caps: tuple[str, ...] = ()
    """The fields that limit output tokens."""
    instructions: tuple[str, ...] = ()
    """The fields that hold the system prompt."""
    turns: tuple[str, ...] = ()
    """The fields that hold the conversation."""
    definitions: tuple[str, ...] = ()
    """The fields that hold tool definitions or an output schema."""
    format_holders: tuple[str, ...] = ()
    """The fields that hold an output schema one level down, under `format`."""
    text_blocks: tuple[str, ...] = ()
    """The types of content block that cost no more than their text."""
    image_blocks: tuple[str, ...] = ()
    unbounded: dict[str, str] = {}
    """The fields that make the cost impossible to bound, each with the reason to give the user."""


class Media(Struct, frozen=True):
    """The images and PDFs in a body."""

    tokens: int = 0
    size: int = 0
    """The bytes of their base64, which are not billed as text."""
    has_pdf: bool = False


_NO_MEDIA = Media()


def merged(protocols: Sequence[Fields]) -> Fields:
    def union(kind: str) -> Any:
        return tuple(dict.fromkeys(name for fields in protocols for name in getattr(fields, kind)))

    reasons = {name: reason for fields in protocols for name, reason in fields.unbounded.items()}
    return Fields(unbounded=reasons, **{kind: union(kind) for kind in Fields.__struct_fields__ if kind != "unbounded"})


def text_bound(text: bytes) -> int:
    """The most tokens in this text: one for each byte, before or after Unicode normalisation, whichever is longer.

    In a request, the JSON punctuation around each message covers the special tokens that a server puts around it.
    """
    if text.isascii():
        return len(text)
    return max(len(text), len(unicodedata.normalize("NFKC", text.decode()).encode()))


def generation_bound(body: Body, text_tokens: int, caps: tuple[str, ...], known: Fields) -> tuple[int, int]:
    """The most input and output tokens for a body made of typed content blocks, as Anthropic's and OpenAI's are."""
    _refuse_unbounded(body, known)
    choices = _whole_number(body, "n", 1) * _whole_number(body, "best_of", 1)
    input_tokens = (text_tokens + _definition_tokens(body, known)) * choices
    if not (output_tokens := output_cap(body, caps) * choices):
        raise unbounded("there is no output cap", f"set `{caps[0]}`")
    if prediction := body.get("prediction"):
        # The part of a predicted output that the model rejects is billed as output, on top of the cap.
        output_tokens += text_bound(encode_body(prediction))
    return input_tokens, output_tokens


def output_cap(body: Body, caps: tuple[str, ...]) -> int:
    """The largest cap that the body sets, or 0 if it sets none."""
    return max([_whole_number(body, name, 0) for name in caps])


def unbounded(what: str, step: str) -> Invalid:
    return Invalid(f"{what}, so the request's cost cannot be bounded", step)


def _refuse_unbounded(body: Body, known: Fields) -> None:
    for name, value in body.items():
        # `{}` counts as set: an empty `web_search_options` switches searching on.
        if name in known.unbounded and value not in (None, False, []):
            raise unbounded(f"`{name}` {known.unbounded[name]}", "leave it out")
    if _field(body.get("reasoning"), "mode") == "pro":
        raise unbounded("`reasoning.mode: pro` lets the server make further model calls", "leave it out")
    for tool in _items(body.get("tools")):
        if (kind := _field(tool, "type")) not in _CLIENT_TOOLS:
            raise unbounded(f"the tool `{kind}` is the provider's own", "use only tools that you define")


def _whole_number(body: Body, name: str, default: int) -> int:
    value = body.get(name)
    if value is None:
        return default
    # Some servers read 0 or -1 as no limit.
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise Invalid(f"`{name}` must be a whole number, 1 or more")
    return value


def _definition_tokens(body: Body, known: Fields) -> int:
    """A server rewrites tools and schemas into a prompt of its own, which may be longer, so they count twice."""
    total = 0
    for name in known.definitions + known.format_holders:
        if name in body and (value := _field(body[name], "format") if name in known.format_holders else body[name]):
            total += text_bound(encode_body(value)) + FEATURE_PROMPT_TOKENS
    return total


def media_in(model: Model, body: Body, known: Fields) -> Media:
    media = _NO_MEDIA
    for name in known.instructions + known.turns:
        for block in _media_blocks(body.get(name), known):
            url = block.get("image_url") or block.get("file_data")
            data = _field(block.get("source"), "data") or _field(url, "url") or url
            if not isinstance(data, str) or (url and not data.startswith("data:")):
                raise unbounded("a file is given by its URL or id", "send the file itself, in base64")
            is_pdf = block["type"] in _DOCUMENTS or data.startswith("data:application/pdf")
            tokens = pdf_guess(data) if is_pdf else image_bound(model, data)
            media = Media(media.tokens + tokens, media.size + len(data), media.has_pdf or is_pdf)
    return media


def _media_blocks(blocks: object, known: Fields) -> Iterator[Body]:
    """Images and PDFs, at any depth. Raises `Invalid` for a block that is not known to be one of those, or text."""
    for block in _items(blocks):
        if not isinstance(block, dict):
            continue
        kind = block.get("type")
        if kind == "document" and _field(block.get("source"), "type") in ("text", "content"):
            yield from _media_blocks(block["source"].get("content"), known)
        elif kind in known.image_blocks or kind in _DOCUMENTS:
            yield block
        elif kind == "file":
            raise unbounded("Chat Completions cannot count a file", "send it through the Responses API")
        elif kind is not None and kind not in known.text_blocks:
            raise unbounded(f"the request holds content of type `{kind}`", "send only text, images and PDFs")
        elif block.get("audio") or (kind is None and "id" in block and "role" not in block):
            raise unbounded("the request refers to content that the server has stored", "send the text itself")
        else:
            for name in ("content", "output"):
                if not isinstance(inner := block.get(name, ""), str):
                    yield from _media_blocks(inner, known)


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _items(value: object) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value] if isinstance(value, dict) else ()
