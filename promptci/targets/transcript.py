"""Show a program's request, in any protocol, as plain text that is easy to read and to diff."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptci.core.request import Request
from promptci.providers.bounds import Body
from promptci.providers.protocols import ALL_FIELDS
from promptci.support.digest import digest

_BASE64 = re.compile(r"[A-Za-z0-9+/=_-]{400,}")
_LONGEST_LINE = 100
_CONTENT = ("content", "parts")


def transcript(request: Request) -> str:
    body = request.body
    settings = sorted(body.keys() - {"model", *ALL_FIELDS.instructions, *ALL_FIELDS.turns})
    blocks = ["\n".join((f"model: {request.model.id}", *(f"{name}: {_data(body[name])}" for name in settings)))]
    blocks += ["\n".join(("[system]", *_lines(body[name]))) for name in ALL_FIELDS.instructions if body.get(name)]
    for turns in (body[name] for name in ALL_FIELDS.turns if name in body):
        is_conversation = isinstance(turns, list) and all(isinstance(turn, dict) for turn in turns)
        blocks += map(_turn, turns if is_conversation else [{"role": "input", "content": turns}])
    return "\n\n".join(blocks)


def _turn(turn: Body) -> str:
    rest = [f"{name}: {_data(value)}" for name, value in turn.items() if name not in ("role", "type", *_CONTENT)]
    return "\n".join(
        (
            f"[{turn.get('role') or turn.get('type') or 'user'}]",
            *_lines([turn[name] for name in _CONTENT if turn.get(name)]),
            *rest,
        )
    )


def _lines(content: Any) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, list):
            yield from _lines(part)
        elif isinstance(part, dict) and "parts" in part:
            yield from _lines(part["parts"])
        elif isinstance(part, dict) and isinstance(part.get("text"), str):
            yield part["text"]
            yield from (f"{name}: {_data(value)}" for name, value in part.items() if name not in ("type", "text"))
        else:
            yield part if isinstance(part, str) else _data(part)


def _data(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_LINE:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return _BASE64.sub(lambda found: f"[{len(found[0]):,} characters of data, digest {digest(found[0])[:8]}]", text)
