"""Pieces of bodies, replies and streams that are alike in several makers' protocols."""

from collections.abc import Iterable

import msgspec

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import Message, Tool, ToolCall
from promptci.core.sample import Finish
from promptci.providers.bounds import Body
from promptci.providers.protocols.base import UnreadableReply

Event = tuple[str, Body]
"""A streamed event's type, and its data."""

_WORDS_FOR: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token complete",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "tool_call": "tool_use tool_calls tool_call function_call",
    "refusal": "refusal content_filter content_filtered guardrail_intervened sensitive safety recitation "
    "prohibited_content blocklist spii",
}
"""Why an answer ended, in any maker's words: a proxy may pass on those of the model behind it."""
FINISHES = {word: finish for finish, words in _WORDS_FOR.items() for word in words.split()}
_BROKEN_OFF = (
    *("error", "abort", "aborted", "network_error", "insufficient_system_resource"),
    *("schema_enforcement_failed", "malformed_function_call", "function_call_filter"),
)


def read_finish(reason: str | None) -> Finish:
    """Raises `UnreadableReply` where the server gave up, so that the call is tried again."""
    word = (reason or "stop").partition(":")[0].lower()  # Gemini adds a detail: `content_filter: RECITATION`.
    if word in _BROKEN_OFF:
        raise UnreadableReply(f"the server broke the answer off with `{reason}`")
    return FINISHES.get(word, "other")


def tool_heading(tool: Tool) -> Body:
    return {"name": tool.name, "description": tool.description} if tool.description else {"name": tool.name}


def text_part(kind: str, message: Message) -> list[Body]:
    return [{"type": kind, "text": message.text}] if message.text else []


def token_count(counts: Body | None, name: str) -> int:
    if (count := int((counts or {}).get(name) or 0)) > MAX_AMOUNT:
        raise UnreadableReply(f"the reply's `{name}` is more than {MAX_AMOUNT:,}")
    return max(count, 0)


def tool_call(name: object, arguments: object, call_id: object) -> ToolCall:
    """Arguments come as JSON text from some servers, and as an object from others."""
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return ToolCall(str(name), text, str(call_id or ""))


def named_events(events: Iterable[Event]) -> bytes:
    """Server-sent events that give their type both as the event's name and in its data."""
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (kind.encode(), msgspec.json.encode({"type": kind} | data))
        for kind, data in events
    )
