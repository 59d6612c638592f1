"""Play a whole reply back as the events that its provider would have streamed.

The provider is always asked for a whole reply, so that usage is known even if the program hangs up,
and so that a cached answer looks like a fresh one.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from promptci.core.request import Api

Data = dict[str, Any]

_encode = msgspec.json.encode
_KNOWN_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details")


def event_stream(api: Api, body: Data, reply: Data) -> bytes:
    if api == "chat":
        options = body.get("stream_options")
        chunks = _chat(reply, isinstance(options, dict) and bool(options.get("include_usage")))
        return b"".join(b"data: %b\n\n" % _encode(chunk) for chunk in chunks) + b"data: [DONE]\n\n"
    events = _messages(reply) if api == "messages" else _numbered(_responses(reply))
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (kind.encode(), _encode({"type": kind} | data)) for kind, data in events
    )


def _messages(reply: Data) -> Iterator[tuple[str, Data]]:
    usage = reply.get("usage") or {"input_tokens": 0}
    ending = {name: reply.get(name) for name in _KNOWN_AT_THE_END}
    opening: Data = dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 0}}
    yield "message_start", {"message": reply | opening}
    for index, block in enumerate(reply["content"]):
        emptied, deltas = _block_deltas(block)
        yield "content_block_start", {"index": index, "content_block": block | emptied}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": 0} | usage}
    yield "message_stop", {}


def _block_deltas(block: Data) -> tuple[Data, list[Data]]:
    match block["type"]:
        case "text":
            citations = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations") or ()]
            emptied = {"text": "", "citations": []} if citations else {"text": ""}
            return emptied, [*citations, {"type": "text_delta", "text": block["text"]}]
        case "thinking":
            fields = [name for name in ("thinking", "signature") if name in block]
            return dict.fromkeys(fields, ""), [{"type": f"{name}_delta", name: block[name]} for name in fields]
        case "tool_use":
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": _encode(block["input"]).decode()}]
    return {}, []


def _chat(reply: Data, include_usage: bool) -> Iterator[Data]:
    frame = {name: value for name, value in reply.items() if name != "usage"} | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(reply["choices"]):
        message = choice["message"]
        delta = {name: value for name, value in message.items() if name != "role" and value not in (None, [])}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": position} for position, call in enumerate(calls)]
        opening: Data = {"role": "assistant", "content": None if message.get("content") is None else ""}
        steps: list[Data] = [
            {"delta": opening},
            {"delta": delta, "logprobs": choice.get("logprobs")},
            {"delta": {}, "finish_reason": choice.get("finish_reason") or "stop"},
        ]
        for step in steps:
            yield frame | {"choices": [{"index": index, "finish_reason": None} | step]}
    if include_usage:
        yield frame | {"choices": [], "usage": reply.get("usage")}


def _numbered(events: Iterator[tuple[str, Data]]) -> Iterator[tuple[str, Data]]:
    for number, (kind, data) in enumerate(events):
        yield f"response.{kind}", data | {"sequence_number": number}


def _responses(reply: Data) -> Iterator[tuple[str, Data]]:
    opening: Data = reply | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": opening}
    yield "in_progress", {"response": opening}
    for index, item in enumerate(reply["output"]):
        emptied, events = _item_events(item)
        yield "output_item.added", {"output_index": index, "item": item | emptied}
        for kind, data in events:
            yield kind, {"output_index": index, "item_id": item.get("id")} | data
        yield "output_item.done", {"output_index": index, "item": item}
    yield reply.get("status") or "completed", {"response": reply}


def _item_events(item: Data) -> tuple[Data, list[tuple[str, Data]]]:
    match item["type"]:
        case "message":
            events = _part_events(item["content"], "content_part", "content_index", None)
            return {"content": [], "status": "in_progress"}, list(events)
        case "reasoning":
            parts = item.get("summary") or []
            events = _part_events(parts, "reasoning_summary_part", "summary_index", "reasoning_summary_text")
            return {"summary": []}, list(events)
        case "function_call" | "custom_tool_call" as kind:
            field = "arguments" if kind == "function_call" else "input"
            done = {field: item[field], "name": item["name"]}
            return {field: ""}, [(f"{kind}_{field}.delta", {"delta": item[field]}), (f"{kind}_{field}.done", done)]
    return {}, []


def _part_events(parts: list[Data], part_kind: str, counter: str, text_kind: str | None) -> Iterator[tuple[str, Data]]:
    for index, part in enumerate(parts):
        field = "refusal" if part["type"] == "refusal" else "text"
        kind, text, place = text_kind or part["type"], part.get(field) or "", {counter: index}
        logprobs = {"logprobs": part.get("logprobs") or []} if kind == "output_text" else {}
        yield f"{part_kind}.added", place | {"part": part | {field: ""}}
        yield f"{kind}.delta", place | logprobs | {"delta": text}
        yield f"{kind}.done", place | logprobs | {field: text}
        yield f"{part_kind}.done", place | {"part": part}
