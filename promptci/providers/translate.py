"""Put a prompt into the words of each protocol."""

import re
from collections.abc import Callable
from typing import Any

from promptci.errors import Invalid
from promptci.providers.bounds import make_request
from promptci.request import Model, Prompt, Request

Body = dict[str, Any]

_SAMPLING_SETTINGS = ("temperature", "top_p", "top_k")
_SET_BY_PROMPTCI = {"model", "messages", "input", "max_tokens", "max_completion_tokens", "max_output_tokens", "stream"}
_REASONS_BY_DEFAULT = re.compile(r"o\d|gpt-5(-|$)|gpt-5\.[5-9]|gpt-[6-9]")
_MAY_REASON = re.compile(r"o\d|gpt-[5-9]")


def build_request(model: Model, prompt: Prompt) -> Request:
    """Raises `Invalid` for a request whose cost cannot be bounded."""
    body = _TRANSLATORS[model.endpoint.api](model, prompt)
    if prompt.params:
        if clash := _SET_BY_PROMPTCI.intersection(prompt.params):
            raise Invalid(f"`params` cannot set `{min(clash)}`", "use the suite's `model`, `prompt` and `max_tokens`")
        dropped = unsupported_settings(model, prompt.params)
        body |= {name: value for name, value in prompt.params.items() if name not in dropped}
    return make_request(model, model.endpoint.api, body)


def unsupported_settings(model: Model, params: Body) -> list[str]:
    """The settings that this model would refuse, and that are therefore left out."""
    if "claude-" in model.name and model.endpoint.api == "messages":
        refuses = True
    else:
        reasoning = params.get("reasoning")
        effort = reasoning.get("effort") if isinstance(reasoning, dict) else params.get("reasoning_effort")
        refuses = effort != "none" and bool((_MAY_REASON if effort else _REASONS_BY_DEFAULT).match(model.name))
    return [name for name in _SAMPLING_SETTINGS if refuses and name in params]


def _turns(prompt: Prompt) -> list[Body]:
    return [{"role": message.role, "content": message.text} for message in prompt.messages]


def _messages(model: Model, prompt: Prompt) -> Body:
    body = {"model": model.name, "max_tokens": prompt.max_tokens, "messages": _turns(prompt)}
    if prompt.system:
        body["system"] = prompt.system
    return body


def _responses(model: Model, prompt: Prompt) -> Body:
    body = {"model": model.name, "max_output_tokens": prompt.max_tokens, "input": _turns(prompt)}
    if prompt.system:
        body["instructions"] = prompt.system
    return body | _openai_defaults(model)


def _chat(model: Model, prompt: Prompt) -> Body:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    body = {"model": model.name, model.endpoint.cap_field: prompt.max_tokens, "messages": system + _turns(prompt)}
    return body | _openai_defaults(model)


def _openai_defaults(model: Model) -> Body:
    # Left to the account's settings, OpenAI may keep the prompt and charge the priority price.
    return {"store": False, "service_tier": "default"} if model.endpoint.name == "openai" else {}


_TRANSLATORS: dict[str, Callable[[Model, Prompt], Body]] = {
    "messages": _messages,
    "responses": _responses,
    "chat": _chat,
}
