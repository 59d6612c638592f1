"""Where a provider's prompt cache can end in a request, and how to mark those places.

A mark goes only at the end of a block that is already there, so the model reads what it would have read anyway.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from promptci.core.request import Api, Model, Request
from promptci.providers.bounds import Body, encode_body
from promptci.providers.protocols import ALL_FIELDS

SHORTEST_PREFIX = 4_096
"""In bytes: about the 1,024 tokens below which most models cache nothing."""

_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_READS_INSTRUCTIONS_FIRST = re.compile(r"gpt-(5\.[6-9]|6(\.[01])?)(-|$)")
"""From GPT-6.2, `instructions` come after the input. Moving them to a message would change what the model reads."""
_OWN_MARKS = re.compile(rb'"(cache_control|prompt_cache_(options|breakpoint|retention))":')
_MARKABLE = {
    "claude": ("text", "image", "document", "tool_use", "tool_result"),
    "openai": ("text", "image_url", "input_text", "input_image", "input_file"),
}

Style = Literal["claude", "openai", "automatic"]
Path = tuple[str | int, ...]


class Prefix(NamedTuple):
    key: bytes
    """Equal for two requests that are the same up to here."""
    end: Path
    """Where its last block is in the body. Empty if the provider places its own marks."""
    size: int
    """In bytes."""
    is_whole: bool = False


def prefixes(request: Request) -> list[Prefix]:
    """Those that are long enough to be cached, the shortest first."""
    if request.max_input_tokens < SHORTEST_PREFIX or (style := _style(request.model, request.api)) is None:
        return []
    body = _markable_body(request)
    # Most settings, such as the effort or the schema, are part of what a provider caches.
    apart = ("system", "messages", "input", "instructions", *ALL_FIELDS.caps)
    settings = {name: value for name, value in body.items() if name not in apart}
    running = hashlib.sha256(encode_body((request.model.id, settings)))
    blocks = list(_blocks(body, style))
    if style == "automatic":
        start = encode_body([body.get("instructions"), *(block for _, block in blocks)])[:SHORTEST_PREFIX]
        running.update(start)
        return [Prefix(running.digest(), (), SHORTEST_PREFIX)] if len(start) == SHORTEST_PREFIX else []
    found, size = [], 0
    for position, (path, block) in enumerate(blocks, 1):
        running.update(encoded := encode_body(block))
        size += len(encoded)
        if path and size >= SHORTEST_PREFIX:
            found.append(Prefix(running.digest(), path, size, position == len(blocks)))
    return found


def marked_body(request: Request, chosen: Sequence[Prefix]) -> Body | None:
    """None where nothing is ours to mark: the provider places the marks, or the user has."""
    if not chosen[0].end or _OWN_MARKS.search(encode_body(request.body)):
        return None
    body = _markable_body(request)
    mark: Body = {"cache_control": {"type": "ephemeral"}}
    if request.api != "messages":
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        body = {"prompt_cache_key": chosen[0].key.hex()[:32]} | body
        if not request.keep_reply:
            # Otherwise OpenAI also writes the rest, at a premium. Only a program's next turn would read that.
            body["prompt_cache_options"] = {"mode": "explicit"}
    for prefix in chosen:
        body = _with_mark(body, prefix.end, mark, "input_text" if request.api == "responses" else "text")
    return body


@cache
def _style(model: Model, api: Api) -> Style | None:
    """None for a compatible server, which might refuse a mark or charge for it."""
    endpoint, name = model.endpoint, model.listed_name
    if endpoint.name not in ("anthropic", "openai") and endpoint.client not in ("bedrock", "vertex", "azure"):
        return None
    if api == "messages":
        return "claude" if "claude-" in name else None
    if api not in ("responses", "chat") or not re.match(r"gpt-|o\d", name):
        return None
    return "openai" if _TAKES_BREAKPOINTS.match(name) else "automatic"


def _markable_body(request: Request) -> Body:
    """`instructions` cannot hold a mark. OpenAI says to send them as the developer's message instead."""
    body = request.body
    if not isinstance(body.get("instructions"), str) or not _READS_INSTRUCTIONS_FIRST.match(request.model.listed_name):
        return body
    turns = body.get("input")
    turns = turns if isinstance(turns, list) else [{"role": "user", "content": turns}]
    others = {name: value for name, value in body.items() if name != "instructions"}
    return others | {"input": [{"role": "developer", "content": body["instructions"]}, *turns]}


def _blocks(body: Body, style: Style) -> Iterator[tuple[Path, object]]:
    """The prompt in the order that the model reads it. The path is empty for a piece that cannot be marked."""
    if isinstance(tools := body.get("tools"), list) and tools:
        yield ("tools", len(tools) - 1) if style == "claude" and isinstance(tools[-1], dict) else (), tools
    yield from _content(body.get("system"), ("system",), style)
    for field in ALL_FIELDS.turns:
        if not isinstance(turns := body.get(field), list):
            yield from [((), turns)] if turns else ()
            continue
        for index, turn in enumerate(turns):
            roles = ("user", "assistant") if style == "claude" else ("system", "developer", "user")
            if isinstance(turn, dict) and turn.get("role") in roles:
                yield (), turn | {"content": None}
                yield from _content(turn.get("content"), (field, index, "content"), style)
            else:
                yield (), turn


def _content(content: object, path: Path, style: Style) -> Iterator[tuple[Path, object]]:
    if isinstance(content, str):
        yield path if content.strip() else (), content
    elif isinstance(content, list):
        for index, block in enumerate(content):
            can_mark = isinstance(block, dict) and block.get("type") in _MARKABLE.get(style, ())
            yield (*path, index) if can_mark else (), block


def _with_mark(value: Any, path: Path, mark: Body, text_type: str) -> Any:
    """A copy. A plain text is short for one block of text."""
    if not path:
        return [{"type": text_type, "text": value} | mark] if isinstance(value, str) else value | mark
    copy = value.copy()
    copy[path[0]] = _with_mark(value[path[0]], path[1:], mark, text_type)
    return copy
