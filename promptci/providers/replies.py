"""Read each protocol's reply into a sample."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import Request, ToolCall
from promptci.core.sample import Finish, Sample, Usage

Reply = dict[str, Any]

_FINISHES: dict[str | None, Finish] = {
    None: "stop",
    "stop": "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_call",
    "tool_calls": "tool_call",
    "refusal": "refusal",
    "content_filter": "refusal",
}


class UnreadableReply(Exception):
    """A success status with something other than an answer behind it."""


def read_reply(request: Request, content: bytes, latency: float) -> Sample:
    try:
        reply = msgspec.json.decode(content)
        sample = _READERS[request.api](reply)
        usage = reply.get("usage") or {}
        billing = {
            name: value
            for name in ("service_tier", "speed", "inference_geo")
            if isinstance(value := usage.get(name) or reply.get(name), str)
        }
    except (msgspec.DecodeError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise UnreadableReply(f"the reply is not a {request.api} answer: {content.decode(errors='replace')}") from None
    finish, counted = sample.finish, sample.usage
    # No request is free. A count of nothing means that the server did not count.
    if counted and (counted.input_tokens < 1 or (counted.output_tokens < 1 and (sample.text or sample.tool_calls))):
        counted = None
    if finish == "stop" and sample.tool_calls:
        finish = "tool_call"
    elif finish == "stop" and counted and 0 < request.max_output_tokens <= counted.output_tokens:
        finish = "length"  # Some servers say `stop` when they hit the cap.
    return replace(
        sample,
        finish=finish,
        usage=counted,
        billing=billing,
        latency=round(latency, 4),
        served_model=str(reply.get("model") or ""),
        reply=reply if request.keep_reply else None,
    )


def _count(counts: Reply | None, name: str) -> int:
    if (count := int((counts or {}).get(name) or 0)) > MAX_AMOUNT:
        raise UnreadableReply(f"the reply's `{name}` is more than {MAX_AMOUNT:,}")
    return max(count, 0)


def _tool_call(name: object, arguments: object, call_id: object) -> ToolCall:
    """Arguments come as JSON text from some servers, and as an object from others."""
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return ToolCall(str(name), text, str(call_id or ""))


def _messages(reply: Reply) -> Sample:
    if reply.get("stop_reason") == "schema_enforcement_failed":
        raise UnreadableReply("the provider could not hold the answer to its schema")
    usage = None
    if counts := reply.get("usage"):
        read, written = _count(counts, "cache_read_input_tokens"), _count(counts, "cache_creation_input_tokens")
        usage = Usage(
            # Anthropic's own `input_tokens` leaves out the cached ones.
            input_tokens=_count(counts, "input_tokens") + read + written,
            output_tokens=_count(counts, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=_count(counts.get("cache_creation"), "ephemeral_1h_input_tokens"),
            thinking_tokens=_count(counts.get("output_tokens_details"), "thinking_tokens"),
        )
    blocks = reply["content"]
    return Sample(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        finish=_FINISHES.get(reply.get("stop_reason"), "other"),
        tool_calls=tuple(
            _tool_call(block["name"], block["input"], block.get("id"))
            for block in blocks
            if block["type"] == "tool_use"
        ),
        usage=usage,
    )


def _openai_usage(counts: Reply | None, input_name: str, output_name: str) -> Usage | None:
    if not counts:
        return None
    input_tokens, details = _count(counts, input_name), counts.get(f"{input_name}_details")
    return Usage(
        input_tokens=input_tokens,
        # Some servers count thinking only in the total.
        output_tokens=max(_count(counts, output_name), _count(counts, "total_tokens") - input_tokens),
        cache_read_tokens=_count(details, "cached_tokens"),
        cache_write_tokens=_count(details, "cache_write_tokens"),
        thinking_tokens=_count(counts.get(f"{output_name}_details"), "reasoning_tokens"),
    )


def _responses(reply: Reply) -> Sample:
    if reply.get("status") not in (None, "completed", "incomplete"):
        raise UnreadableReply(f"the response ended as {reply['status']}: {reply.get('error')}")
    items = reply["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    refused = any(part["type"] == "refusal" for part in parts)
    return Sample(
        text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
        finish="refusal" if refused else _FINISHES.get((reply.get("incomplete_details") or {}).get("reason"), "length"),
        tool_calls=tuple(
            _tool_call(item["name"], item["arguments"], item.get("call_id"))
            for item in items
            if item["type"] == "function_call"
        ),
        usage=_openai_usage(reply.get("usage"), "input_tokens", "output_tokens"),
    )


def _chat(reply: Reply) -> Sample:
    choice = reply["choices"][0]
    if choice.get("finish_reason") == "error":
        raise UnreadableReply(f"the answer ended in an error: {choice.get('error')}")
    message = choice["message"]
    content = message.get("content") or message.get("refusal") or ""
    return Sample(
        text=content if isinstance(content, str) else "".join(part.get("text") or "" for part in content),
        finish="refusal" if message.get("refusal") else _FINISHES.get(choice.get("finish_reason"), "other"),
        tool_calls=tuple(
            _tool_call(call["function"]["name"], call["function"]["arguments"], call.get("id"))
            for call in message.get("tool_calls") or ()
        ),
        usage=_openai_usage(reply.get("usage"), "prompt_tokens", "completion_tokens"),
    )


def _embeddings(reply: Reply) -> Sample:
    """The vectors stay in the reply, so a request for them sets `keep_reply`."""
    if not reply["data"]:
        raise UnreadableReply("the reply holds no embedding")
    return Sample(text="", usage=_openai_usage(reply.get("usage"), "prompt_tokens", "completion_tokens"))


_READERS: dict[str, Callable[[Reply], Sample]] = {
    "messages": _messages,
    "responses": _responses,
    "chat": _chat,
    "embeddings": _embeddings,
}
