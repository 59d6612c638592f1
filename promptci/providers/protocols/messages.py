"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator

import msgspec

from promptci.core.request import Message, Model, Prompt, Request, Tool
from promptci.core.sample import Sample, Usage
from promptci.providers.bounds import Body, Fields
from promptci.providers.protocols.base import GatewayAccess, Sdk, WireProtocol, as_items, text_in
from promptci.providers.protocols.common import (
    Event,
    named_events,
    read_finish,
    text_part,
    token_count,
    tool_call,
    tool_heading,
)
from promptci.providers.schemas import for_anthropic

_TOOL_MODES = {"auto": "auto", "required": "any", "none": "none"}
"""Each `tool_choice` of a suite, and Anthropic's word for it."""
_BEFORE_4_7 = re.compile(r"claude-(3|[a-z]+-4(-[0-6]\b|-\d{8}|$))")
_KNOWN_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details")


class Messages(WireProtocol):
    name = "messages"
    title = "Messages"
    sdk = Sdk(module="anthropic", headers_variable="ANTHROPIC_CUSTOM_HEADERS")
    path = "/v1/messages"
    route = "/messages"
    access = GatewayAccess(
        provider="anthropic",
        key_variable="ANTHROPIC_API_KEY",
        key_header="x-api-key",
        # LangChain and LiteLLM read the last two.
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        forwarded_headers=("anthropic-version", "anthropic-beta"),
    )
    fields = Fields(
        caps=("max_tokens",),
        instructions=("system",),
        turns=("messages",),
        definitions=("tools", "output_format"),
        format_holders=("output_config",),
        text_blocks=("text", "search_result", "thinking", "redacted_thinking", "tool_use", "tool_result"),
        image_blocks=("image",),
        unbounded={
            "container": "runs code on the server",
            "context_management": "lets the server make further model calls",
            "fallbacks": "lets the server call other models",
            "mcp_servers": "runs tools on the server",
            "stream": "hides the usage",
        },
    )

    def build(self, model: Model, prompt: Prompt) -> Body:
        turns: list[Body] = []
        for index, message in enumerate(prompt.messages):
            if message.role != "tool":
                turns.append({"role": message.role, "content": _content(message)})
                continue
            # Anthropic requires the results of parallel tool calls to be in one user turn.
            if prompt.messages[index - 1].role != "tool":
                turns.append({"role": "user", "content": []})
            turns[-1]["content"].append(
                {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
            )
        body = {"model": model.name, "max_tokens": prompt.max_tokens, "messages": turns}
        if prompt.system:
            body["system"] = prompt.system
        if prompt.tools:
            body["tools"] = [_tool(tool) for tool in prompt.tools]
        if choice := prompt.tool_choice:
            body["tool_choice"] = (
                {"type": _TOOL_MODES[choice]} if choice in _TOOL_MODES else {"type": "tool", "name": choice}
            )
        if prompt.output_schema is not None:
            body["output_config"] = {"format": {"type": "json_schema", "schema": for_anthropic(prompt.output_schema)}}
        return body

    def outgoing(self, request: Request) -> tuple[str, Body]:
        if request.model.endpoint.client == "bedrock" and _BEFORE_4_7.search(request.model.listed_name):
            # On Bedrock, these refuse the version of the API that the SDK would send.
            return self.path, {"anthropic_version": "bedrock-2023-05-31"} | request.body
        return self.path, request.body

    def read(self, reply: Body) -> Sample:
        usage = None
        if counts := reply.get("usage"):
            read, written = (
                token_count(counts, "cache_read_input_tokens"),
                token_count(counts, "cache_creation_input_tokens"),
            )
            usage = Usage(
                # Anthropic's own `input_tokens` leaves out the cached ones.
                input_tokens=token_count(counts, "input_tokens") + read + written,
                output_tokens=token_count(counts, "output_tokens"),
                cache_read_tokens=read,
                cache_write_tokens=written,
                cache_write_1h_tokens=token_count(counts.get("cache_creation"), "ephemeral_1h_input_tokens"),
                thinking_tokens=token_count(counts.get("output_tokens_details"), "thinking_tokens"),
            )
        blocks = reply["content"]
        return Sample(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            finish=read_finish(reply.get("stop_reason")),
            tool_calls=tuple(
                tool_call(block["name"], block["input"], block.get("id"))
                for block in blocks
                if block["type"] == "tool_use"
            ),
            usage=usage,
        )

    def replayed(self, reply: Body) -> list[Body]:
        return [{"role": "assistant", "content": reply["content"]}]

    def read_turn(self, turn: Body) -> list[Message] | None:
        results = [
            Message("tool", text_in(block.get("content")), tool_call_id=str(block.get("tool_use_id") or ""))
            for block in as_items(turn.get("content"))
            if block.get("type") == "tool_result"
        ]
        words = super().read_turn(turn)
        return [*results, *(message for message in words or () if message.text)] if results else words

    def stream(self, body: Body, reply: Body) -> bytes:
        return named_events(_events(reply))


def _content(message: Message) -> str | list[Body]:
    if not message.images and not message.tool_calls:
        return message.text
    images = [
        {
            "type": "document" if image.is_pdf else "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64},
        }
        for image in message.images
    ]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        for call in message.tool_calls
    ]
    return [*images, *text_part("text", message), *calls]


def _tool(tool: Tool) -> Body:
    heading = tool_heading(tool) | ({"input_examples": list(tool.input_examples)} if tool.input_examples else {})
    if tool.strict:
        return heading | {"input_schema": for_anthropic(tool.parameters), "strict": True}
    return heading | {"input_schema": tool.parameters}


def _events(reply: Body) -> Iterator[Event]:
    usage = reply.get("usage") or {"input_tokens": 0}
    ending = {name: reply.get(name) for name in _KNOWN_AT_THE_END}
    opening: Body = dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 0}}
    yield "message_start", {"message": reply | opening}
    for index, block in enumerate(reply["content"]):
        emptied, deltas = _block_deltas(block)
        yield "content_block_start", {"index": index, "content_block": block | emptied}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": 0} | usage}
    yield "message_stop", {}


def _block_deltas(block: Body) -> tuple[Body, list[Body]]:
    """The fields to blank in the block's opening event, and the deltas that then fill them in."""
    match block["type"]:
        case "text":
            citations = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations") or ()]
            emptied = {"text": "", "citations": []} if citations else {"text": ""}
            return emptied, [*citations, {"type": "text_delta", "text": block["text"]}]
        case "thinking":
            fields = [name for name in ("thinking", "signature") if name in block]
            return dict.fromkeys(fields, ""), [{"type": f"{name}_delta", name: block[name]} for name in fields]
        case "tool_use":
            return {"input": {}}, [
                {"type": "input_json_delta", "partial_json": msgspec.json.encode(block["input"]).decode()}
            ]
    return {}, []
