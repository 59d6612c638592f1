"""Put a prompt into the words of each protocol."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from promptci.core.request import Image, Message, Model, Prompt, Request, Tool
from promptci.providers.bounds import make_request
from promptci.providers.schemas import for_anthropic, for_openai
from promptci.providers.settings import unsupported_settings
from promptci.support.problems import Invalid

Body = dict[str, Any]

_SET_BY_PROMPTCI = {"model", "messages", "input", "max_tokens", "max_completion_tokens", "max_output_tokens", "stream"}
_TOOL_MODES = {"auto": "auto", "required": "any", "none": "none"}
"""OpenAI's word for each, and Anthropic's."""


def build_request(model: Model, prompt: Prompt) -> Request:
    """Raises `Invalid` for a request whose cost cannot be bounded."""
    body = _TRANSLATORS[model.endpoint.api](model, prompt)
    for name, value in prompt.params.items():
        if name not in _SET_BY_PROMPTCI and name not in body:
            body[name] = value
        elif isinstance(value, dict) and isinstance(body.get(name), dict) and value.keys().isdisjoint(body[name]):
            body[name] = body[name] | value
        else:
            raise Invalid(f"`params` cannot set `{name}`", "the suite's own keys set it: remove it here", (name,))
    for name in unsupported_settings(model, prompt):
        body.pop(name, None)
    if model.endpoint.name == "openai":
        # Left to the account's settings, OpenAI may keep the prompt and charge the priority price.
        body.setdefault("store", False)
        body.setdefault("service_tier", "default")
    return make_request(model, model.endpoint.api, body)


def _messages(model: Model, prompt: Prompt) -> Body:
    turns: list[Body] = []
    for index, message in enumerate(prompt.messages):
        if message.role != "tool":
            turns.append({"role": message.role, "content": _anthropic_content(message)})
            continue
        # The results of parallel calls have to share one turn.
        if prompt.messages[index - 1].role != "tool":
            turns.append({"role": "user", "content": []})
        turns[-1]["content"].append(
            {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
        )
    body = {"model": model.name, "max_tokens": prompt.max_tokens, "messages": turns}
    if prompt.system:
        body["system"] = prompt.system
    if prompt.tools:
        body["tools"] = [_anthropic_tool(tool) for tool in prompt.tools]
    if choice := prompt.tool_choice:
        body["tool_choice"] = (
            {"type": _TOOL_MODES[choice]} if choice in _TOOL_MODES else {"type": "tool", "name": choice}
        )
    if prompt.output_schema is not None:
        body["output_config"] = {"format": {"type": "json_schema", "schema": for_anthropic(prompt.output_schema)}}
    return body


def _anthropic_content(message: Message) -> str | list[Body]:
    if not message.images and not message.tool_calls:
        return message.text
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
        for image in message.images
    ]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        for call in message.tool_calls
    ]
    return [*images, *_text_part("text", message), *calls]


def _anthropic_tool(tool: Tool) -> Body:
    if tool.strict:
        return _named(tool) | {"input_schema": for_anthropic(tool.parameters), "strict": True}
    return _named(tool) | {"input_schema": tool.parameters}


def _responses(model: Model, prompt: Prompt) -> Body:
    items = [item for message in prompt.messages for item in _responses_items(message)]
    body = {"model": model.name, "max_output_tokens": prompt.max_tokens, "input": items}
    if prompt.system:
        body["instructions"] = prompt.system
    if prompt.tools:
        # Unlike the other protocols, this one makes a tool strict unless it is told not to.
        body["tools"] = [{"type": "function", **_openai_tool(tool), "strict": tool.strict} for tool in prompt.tools]
    if choice := prompt.tool_choice:
        body["tool_choice"] = choice if choice in _TOOL_MODES else {"type": "function", "name": choice}
    if prompt.output_schema is not None:
        body["text"] = {"format": {"type": "json_schema", **_openai_format(prompt.output_schema)}}
    return body


def _responses_items(message: Message) -> list[Body]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}]
    if message.images:
        images = [{"type": "input_image", "image_url": _data_url(image), "detail": "auto"} for image in message.images]
        return [{"role": message.role, "content": [*images, *_text_part("input_text", message)]}]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return calls if calls and not message.text else [{"role": message.role, "content": message.text}, *calls]


def _chat(model: Model, prompt: Prompt) -> Body:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    turns = system + [_chat_turn(message) for message in prompt.messages]
    body = {"model": model.name, model.endpoint.cap_field: prompt.max_tokens, "messages": turns}
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": _openai_tool(tool)} for tool in prompt.tools]
    if choice := prompt.tool_choice:
        body["tool_choice"] = choice if choice in _TOOL_MODES else {"type": "function", "function": {"name": choice}}
    if prompt.output_schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": _openai_format(prompt.output_schema)}
    return body


def _chat_turn(message: Message) -> Body:
    turn: Body = {"role": message.role, "content": message.text}
    if message.role == "tool":
        turn["tool_call_id"] = message.tool_call_id
    elif message.images:
        images = [{"type": "image_url", "image_url": {"url": _data_url(image)}} for image in message.images]
        turn["content"] = [*images, *_text_part("text", message)]
    elif message.tool_calls:
        turn["tool_calls"] = [
            {"type": "function", "id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return turn


def _openai_tool(tool: Tool) -> Body:
    if tool.strict:
        return _named(tool) | {"parameters": for_openai(tool.parameters)[0], "strict": True}
    return _named(tool) | {"parameters": tool.parameters}


def _openai_format(output_schema: Body) -> Body:
    schema, strict = for_openai(output_schema)
    return {"name": "answer", "schema": schema, "strict": strict}


def _named(tool: Tool) -> Body:
    return {"name": tool.name, "description": tool.description} if tool.description else {"name": tool.name}


def _text_part(kind: str, message: Message) -> list[Body]:
    return [{"type": kind, "text": message.text}] if message.text else []


@lru_cache(maxsize=32)
def _data_url(image: Image) -> str:
    """Cached so that the cases that share an image share its text too."""
    return f"data:{image.media_type};base64,{image.base64}"


_TRANSLATORS: dict[str, Callable[[Model, Prompt], Body]] = {
    "messages": _messages,
    "responses": _responses,
    "chat": _chat,
}
