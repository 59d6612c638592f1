"""How to ask a provider for the number of input tokens in a request. The question is free."""

import re

from promptci.core.request import Api, Model, Request
from promptci.providers.bounds import Body, encode_body
from promptci.providers.protocols import ALL_FIELDS

_NOT_INPUT = {
    *ALL_FIELDS.caps,
    *("temperature", "top_p", "top_k", "top_logprobs", "stop_sequences", "include", "store", "metadata", "user"),
    *("service_tier", "inference_geo", "safety_identifier", "max_tool_calls"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
"""The counting routes refuse these. Any other field is sent, as a refusal is safer than a count that leaves it out."""


def has_counter(model: Model, api: Api) -> bool:
    """Only the makers' own models: another server's count may come from a tokenizer that is not the model's."""
    if model.endpoint.name == "anthropic":
        return api == "messages" and model.name.startswith("claude-")
    return model.endpoint.name == "openai" and api in ("responses", "chat") and bool(re.match(r"gpt-|o\d", model.name))


def counting_call(request: Request) -> tuple[str, Body] | None:
    """The path and the body to post, or None if the request cannot be counted."""
    body = request.body
    if not has_counter(request.model, request.api):
        return None
    if request.api != "chat":
        path = "/v1/messages/count_tokens" if request.api == "messages" else "/responses/input_tokens"
        return path, {name: value for name, value in body.items() if name not in _NOT_INPUT}
    if request.media_tokens or body.keys() & {"n", "best_of"}:
        return None
    # Chat Completions has no such route, so its JSON is counted as a text. Definitions count twice, as they do offline.
    text = encode_body([body, *(body[name] for name in ALL_FIELDS.definitions if name in body)]).decode()
    return "/responses/input_tokens", {"model": request.model.name, "input": text}
