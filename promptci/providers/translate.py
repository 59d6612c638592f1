"""Turn a suite's prompt into a request, in the protocol that the model's endpoint speaks."""

from msgspec.structs import replace

from promptci.core.request import Model, Prompt, Request
from promptci.providers.endpoints import is_azure_v1
from promptci.providers.protocols import ALL_FIELDS, PROTOCOLS
from promptci.providers.requests import make_request
from promptci.providers.settings import needs_responses, translated_settings, unsupported_settings
from promptci.support.problems import Invalid

_SET_BY_PROMPTCI = {"model", "stream", *ALL_FIELDS.turns, *ALL_FIELDS.caps}


def build_request(model: Model, prompt: Prompt) -> Request:
    """Raises `Invalid` for a request whose cost cannot be bounded."""
    request, endpoint = _request(model, prompt), model.endpoint
    if endpoint.client == "azure" and endpoint.api == "chat" and needs_responses(model, prompt):
        # The digest stays the same, since baselines know the case by it.
        rerouted = replace(model, endpoint=replace(endpoint, api="responses", options=()))
        return replace(_request(rerouted, prompt), digest=request.digest)
    return request


def _request(model: Model, prompt: Prompt) -> Request:
    body = PROTOCOLS[model.endpoint.api].build(model, prompt)
    for name, value in translated_settings(model, prompt).items():
        if name not in _SET_BY_PROMPTCI and name not in body:
            body[name] = value
        elif isinstance(value, dict) and isinstance(body.get(name), dict) and value.keys().isdisjoint(body[name]):
            body[name] = body[name] | value
        else:
            raise Invalid(f"`params` cannot set `{name}`", "the suite's own keys set it: remove it here", (name,))
    for name in unsupported_settings(model, prompt):
        body.pop(name, None)
    if model.endpoint.name == "openai":
        # Otherwise the account's settings apply, and OpenAI may store the prompt and charge the priority price.
        body.setdefault("store", False)
        body.setdefault("service_tier", "default")
    elif is_azure_v1(model.endpoint) and model.endpoint.api == "responses":
        body.setdefault("store", False)
    return make_request(model, model.endpoint.api, body)
