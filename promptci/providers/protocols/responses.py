"""OpenAI's Responses API."""

from collections.abc import Iterator, Mapping

from promptci.core.request import Image, Message, Model, Prompt
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, Fields
from promptci.providers.protocols.base import UnreadableReply, WireProtocol, as_items, text_in
from promptci.providers.protocols.common import (
    FINISHES,
    Event,
    named_events,
    text_part,
    tool_call,
)
from promptci.providers.protocols.openai_common import (
    ACCESS,
    SDK,
    TOOL_MODES,
    data_url,
    function_tool,
    output_format,
    read_usage,
)


class Responses(WireProtocol):
    name = "responses"
    title = "Responses"
    sdk = SDK
    path = route = "/responses"
    access = ACCESS
    fields = Fields(
        caps=("max_output_tokens",),
        instructions=("instructions",),
        turns=("input",),
        definitions=("tools",),
        format_holders=("text",),
        text_blocks=(
            *("message", "input_text", "output_text", "refusal", "reasoning", "reasoning_text"),
            *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"),
        ),
        image_blocks=("input_image",),
        unbounded={
            "background": "leaves the request running on the server",
            "context_management": "lets the server make further model calls",
            "conversation": "adds a stored conversation",
            "previous_response_id": "names a reply that this sample was not given",
            "prompt": "adds a stored prompt",
            "stream": "hides the usage",
        },
    )

    def build(self, model: Model, prompt: Prompt) -> Body:
        items = [item for message in prompt.messages for item in _items(message)]
        body = {"model": model.name, "max_output_tokens": prompt.max_tokens, "input": items}
        if prompt.system:
            body["instructions"] = prompt.system
        if prompt.tools:
            # Unlike the other protocols, this one makes a tool strict unless it is told not to.
            body["tools"] = [
                {"type": "function", **function_tool(model, tool), "strict": tool.strict} for tool in prompt.tools
            ]
        if choice := prompt.tool_choice:
            body["tool_choice"] = choice if choice in TOOL_MODES else {"type": "function", "name": choice}
        if prompt.output_schema is not None:
            body["text"] = {"format": {"type": "json_schema", **output_format(model, prompt.output_schema)}}
        return body

    def read(self, reply: Body) -> Sample:
        if reply.get("status") not in (None, "completed", "incomplete"):
            raise UnreadableReply(f"the response ended as {reply['status']}: {reply.get('error')}")
        items = reply["output"]
        messages = [item for item in items if item["type"] == "message"]
        # Commentary is what the model says as it works, and never its answer.
        parts = [part for item in messages if item.get("phase") != "commentary" for part in item["content"]]
        refused = any(part["type"] == "refusal" for item in messages for part in item["content"])
        reason = (reply.get("incomplete_details") or {}).get("reason")
        unfinished = reason or reply.get("status") == "incomplete"
        return Sample(
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            finish="refusal" if refused else FINISHES.get(reason or "", "length") if unfinished else "stop",
            tool_calls=tuple(
                tool_call(item["name"], item["arguments"], item.get("call_id"))
                for item in items
                if item["type"] == "function_call"
            ),
            usage=read_usage(reply.get("usage"), "input_tokens", "output_tokens"),
        )

    def replayed(self, reply: Body) -> list[Body]:
        """With nothing that rests on what the server has stored, since a cached reply outlives that."""
        items = (item for item in reply["output"] if item["type"] != "reasoning" or item.get("encrypted_content"))
        return [item if item["type"] == "reasoning" else {k: v for k, v in item.items() if k != "id"} for item in items]

    def unfolded(self, body: Body, earlier: Mapping[str, tuple[Body, Body]]) -> Body:
        if (previous := earlier.get(str(body.get("previous_response_id")))) is None:
            return body
        asked, reply = previous
        turns = [*_as_input(asked.get("input")), *self.replayed(reply), *_as_input(body.get("input"))]
        return {name: value for name, value in body.items() if name != "previous_response_id"} | {"input": turns}

    def missing_route_hint(self, provider: str) -> str:
        return f"to use Chat Completions, put `providers: {{{provider}: {{api: chat}}}}` in promptci.yaml"

    def read_turn(self, turn: Body) -> list[Message] | None:
        if turn.get("type") in ("function_call_output", "custom_tool_call_output"):
            return [Message("tool", text_in(turn.get("output")), tool_call_id=str(turn.get("call_id") or ""))]
        return super().read_turn(turn)

    def stream(self, body: Body, reply: Body) -> bytes:
        events = enumerate(_events(reply))
        return named_events((f"response.{kind}", data | {"sequence_number": number}) for number, (kind, data) in events)


def _as_input(value: object) -> list[Body]:
    return [{"role": "user", "content": value}] if isinstance(value, str) else as_items(value)


def _items(message: Message) -> list[Body]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}]
    if message.images:
        return [{"role": message.role, "content": [*map(_file, message.images), *text_part("input_text", message)]}]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return calls if calls and not message.text else [{"role": message.role, "content": message.text}, *calls]


def _file(image: Image) -> Body:
    if image.is_pdf:
        return {"type": "input_file", "filename": "document.pdf", "file_data": data_url(image)}
    return {"type": "input_image", "image_url": data_url(image), "detail": "auto"}


def _events(reply: Body) -> Iterator[Event]:
    opening: Body = reply | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": opening}
    yield "in_progress", {"response": opening}
    for index, item in enumerate(reply["output"]):
        emptied, events = _item_events(item)
        yield "output_item.added", {"output_index": index, "item": item | emptied}
        for kind, data in events:
            yield kind, {"output_index": index, "item_id": item.get("id")} | data
        yield "output_item.done", {"output_index": index, "item": item}
    yield reply.get("status") or "completed", {"response": reply}


def _item_events(item: Body) -> tuple[Body, list[Event]]:
    """The fields to blank in the item's opening event, and the events that then fill them in."""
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


def _part_events(parts: list[Body], part_kind: str, counter: str, text_kind: str | None) -> Iterator[Event]:
    for index, part in enumerate(parts):
        field = "refusal" if part["type"] == "refusal" else "text"
        kind, text, place = text_kind or part["type"], part.get(field) or "", {counter: index}
        logprobs = {"logprobs": part.get("logprobs") or []} if kind == "output_text" else {}
        yield f"{part_kind}.added", place | {"part": part | {field: ""}}
        yield f"{kind}.delta", place | logprobs | {"delta": text}
        yield f"{kind}.done", place | logprobs | {field: text}
        yield f"{part_kind}.done", place | {"part": part}
