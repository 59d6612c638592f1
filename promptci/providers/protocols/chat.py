"""OpenAI's Chat Completions API, which most other servers speak too."""

from collections.abc import Iterator

import msgspec

from promptci.core.request import Message, Model, Prompt
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, Fields, output_cap
from promptci.providers.protocols.base import UnreadableReply, WireProtocol
from promptci.providers.protocols.common import read_finish, text_part, tool_call
from promptci.providers.protocols.openai_common import (
    ACCESS,
    SDK,
    TOOL_MODES,
    data_url,
    function_tool,
    output_format,
    read_usage,
)
from promptci.providers.settings import is_openai_reasoner


class Chat(WireProtocol):
    name = "chat"
    title = "Chat Completions"
    sdk = SDK
    path = route = "/chat/completions"
    access = ACCESS
    fields = Fields(
        caps=("max_tokens", "max_completion_tokens"),
        turns=("messages",),
        definitions=("tools", "functions", "response_format"),
        text_blocks=("text", "refusal"),
        image_blocks=("image_url",),
        unbounded={
            "audio": "asks for audio",
            "models": "lets the server call other models",
            "n_predict": "overrides the output cap",
            "plugins": "runs tools on the server",
            "stream": "hides the usage",
            "web_search_options": "runs searches on the server",
        },
    )

    def build(self, model: Model, prompt: Prompt) -> Body:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        turns = system + [_turn(message) for message in prompt.messages]
        body = {"model": model.name, self.cap_field(model): prompt.max_tokens, "messages": turns}
        if prompt.tools:
            body["tools"] = [{"type": "function", "function": function_tool(model, tool)} for tool in prompt.tools]
        if choice := prompt.tool_choice:
            body["tool_choice"] = choice if choice in TOOL_MODES else {"type": "function", "function": {"name": choice}}
        if prompt.output_schema is not None:
            body["response_format"] = {"type": "json_schema", "json_schema": output_format(model, prompt.output_schema)}
        return body

    def read(self, reply: Body) -> Sample:
        choice = reply["choices"][0]
        if choice.get("finish_reason") == "error":
            raise UnreadableReply(f"the answer ended in an error: {choice.get('error')}")
        finish = read_finish(choice.get("finish_reason"))
        message = (choice.get("message") or {}) if finish == "refusal" else choice["message"]
        content = message.get("content") or message.get("refusal") or ""
        return Sample(
            text=content if isinstance(content, str) else "".join(part.get("text") or "" for part in content),
            finish="refusal" if message.get("refusal") else finish,
            tool_calls=tuple(
                tool_call(call["function"]["name"], call["function"]["arguments"], call.get("id"))
                for call in message.get("tool_calls") or ()
            ),
            usage=read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens"),
        )

    def capped(self, model: Model, body: Body, default: int) -> Body:
        """OpenAI obeys or refuses either field, so there the program's choice is part of what is tested."""
        is_open = is_openai_reasoner(model) and (model.endpoint.name == "openai" or not model.endpoint.cap_field)
        return body if is_open and output_cap(body, self.fields.caps) else super().capped(model, body, default)

    def replayed(self, reply: Body) -> list[Body]:
        message = reply["choices"][0]["message"]
        return [{name: value for name, value in message.items() if value not in (None, [])} | {"role": "assistant"}]

    def cap_field(self, model: Model) -> str:
        return model.endpoint.cap_field or ("max_completion_tokens" if is_openai_reasoner(model) else "max_tokens")

    def stream(self, body: Body, reply: Body) -> bytes:
        options = body.get("stream_options")
        chunks = _chunks(reply, isinstance(options, dict) and bool(options.get("include_usage")))
        return b"".join(b"data: %b\n\n" % msgspec.json.encode(chunk) for chunk in chunks) + b"data: [DONE]\n\n"


def _turn(message: Message) -> Body:
    turn: Body = {"role": message.role, "content": message.text}
    if message.name and message.role != "tool":
        turn["name"] = message.name
    if message.role == "tool":
        turn["tool_call_id"] = message.tool_call_id
    elif message.images:
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        turn["content"] = [*images, *text_part("text", message)]
    elif message.tool_calls:
        turn["tool_calls"] = [
            {"type": "function", "id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return turn


def _chunks(reply: Body, include_usage: bool) -> Iterator[Body]:
    frame = {name: value for name, value in reply.items() if name != "usage"} | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(reply["choices"]):
        message = choice["message"] or {}
        delta = {name: value for name, value in message.items() if name != "role" and value not in (None, [])}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": position} for position, call in enumerate(calls)]
        opening: Body = {"role": "assistant", "content": None if message.get("content") is None else ""}
        steps: list[Body] = [
            {"delta": opening},
            {"delta": delta, "logprobs": choice.get("logprobs")},
            {"delta": {}, "finish_reason": choice.get("finish_reason") or "stop"},
        ]
        for step in steps:
            yield frame | {"choices": [{"index": index, "finish_reason": None} | step]}
    if include_usage:
        yield frame | {"choices": [], "usage": reply.get("usage")}
