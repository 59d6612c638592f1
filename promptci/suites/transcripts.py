"""Turns as providers and frameworks store them, put into the form of a suite's own."""

from collections.abc import Iterator
from typing import Any

from promptci.support.json_reader import read_json
from promptci.support.problems import Invalid

_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}
_NEVER_SHOWN = ("annotations", "cache_control", "id", "status", "type", "weight")
"""What a stored turn says about itself. The model does not see it."""


def plain_turns(written: Any) -> Iterator[Any]:
    """Mostly one turn. Anthropic's form holds tools' results inside a user's turn, and each becomes a turn."""
    if not isinstance(written, dict):
        yield written
    elif written.get("type") == "function_call":
        yield {"role": "assistant", "tool_calls": [_call({**written, "id": written.get("call_id")})]}
    elif written.get("type") == "function_call_output":
        yield from plain_turns(
            {"role": "tool", "tool_call_id": written.get("call_id"), "content": written.get("output")}
        )
    elif "role" not in written:
        yield {key: value for key, value in written.items() if value is not None} if len(written) > 1 else written
    else:
        turn = {key: value for key, value in written.items() if value is not None and key not in _NEVER_SHOWN}
        role = str(written["role"]).lower()
        turn["role"] = _ROLES.get(role, role)
        if isinstance(calls := turn.get("tool_calls"), list):
            turn["tool_calls"] = [_call(call) if isinstance(call, dict) else call for call in calls]
        key = "parts" if "content" not in turn else "content"
        yield from _from_parts(turn, turn.pop(key)) if isinstance(turn.get(key), list) else [turn]


def _from_parts(turn: dict[str, Any], parts: list[Any]) -> Iterator[Any]:
    texts: list[str] = []
    added: dict[str, list[Any]] = {"images": [], "tool_calls": []}
    for part in parts:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"image_url": str(url) | {"url": str(url)}}:
                added["images"].append(url)
            case {"type": "image", "source": {"media_type": kind, "data": data}}:
                added["images"].append(f"data:{kind};base64,{data}")
            case {"type": "tool_use"}:
                added["tool_calls"].append(_call({**part, "arguments": part.get("input")}))
            case {"type": "tool_result", "tool_use_id": call}:
                yield from plain_turns({"role": "tool", "tool_call_id": call, "content": part.get("content")})
            case _:
                kind = part.get("type", next(iter(part), "")) if isinstance(part, dict) else part
                raise Invalid(f"a part of the kind `{kind}` cannot be sent", "keep only text, images and tool calls")
    for key, items in added.items():
        if items:
            turn[key] = [*own, *items] if isinstance(own := turn.get(key, []), list) else [own, *items]
    if texts or any(added.values()) or "tool_calls" in turn or not parts:
        yield turn | {"content": "\n".join(texts)}


def _call(written: dict[str, Any]) -> dict[str, Any]:
    if "type" not in written and "function" not in written:
        return written
    inner = written["function"] if isinstance(written.get("function"), dict) else written
    arguments = inner.get("arguments", inner.get("args")) or {}
    if isinstance(arguments, str):
        arguments = read_json(arguments, f"`arguments` in the call of `{inner.get('name')}`")
    return {"name": inner.get("name"), "arguments": arguments, "id": written.get("id")}
