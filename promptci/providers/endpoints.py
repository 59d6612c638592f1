"""From a model's id to the endpoint that serves it."""

import re
from collections.abc import Mapping

from promptci.core.request import Endpoint, Model
from promptci.providers.hosts import host_endpoints
from promptci.support.problems import Invalid

_PROVIDERS_OWN = re.compile(r"https://(api\.anthropic\.com|(\w+\.)?api\.openai\.com|[\w-]+\.openai\.azure\.com)(/|$)")


def is_providers_own(endpoint: Endpoint) -> bool:
    """False for any other server, which may be a proxy that changes requests or fails after the model has billed."""
    return endpoint.base_url is None or bool(_PROVIDERS_OWN.match(endpoint.base_url))


def built_in_endpoints(environ: Mapping[str, str]) -> dict[str, Endpoint]:
    return {
        "anthropic": Endpoint(
            name="anthropic",
            client="anthropic",
            api="messages",
            base_url=environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com",
            built_in=True,
            key_variable="ANTHROPIC_API_KEY",
            price_list="anthropic",
        ),
        "openai": Endpoint(
            name="openai",
            client="openai",
            api="responses",
            base_url=environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1",
            built_in=True,
            key_variable="OPENAI_API_KEY",
            cap_field="" if environ.get("OPENAI_BASE_URL") else "max_completion_tokens",
            price_list="openai",
        ),
        "ollama": Endpoint(
            name="ollama",
            client="openai",
            api="chat",
            base_url=_ollama_url(environ.get("OLLAMA_HOST") or "127.0.0.1"),
            built_in=True,
        ),
        **host_endpoints(environ),
    }


def is_azure_v1(endpoint: Endpoint) -> bool:
    """With no `api_version`, Azure is called at the route that is the same as OpenAI's."""
    return endpoint.client == "azure" and not endpoint.options


def _ollama_url(host: str) -> str:
    """Reads OLLAMA_HOST as Ollama does: with no scheme, it means plain HTTP, by default on port 11434."""
    if "://" not in host:
        name, slash, path = host.partition("/")
        port = "" if re.search(r":\d+$", name) else ":11434"
        host = f"http://{name}{port}{slash}{path}"
    return host.rstrip("/").removesuffix("/v1") + "/v1"


def resolve_model(model_id: str, endpoints: Mapping[str, Endpoint]) -> Model:
    provider, _, name = model_id.partition("/")
    if name and provider in endpoints:
        return Model(model_id, name, endpoints[provider])
    if model_id.startswith("claude-"):
        return Model(model_id, model_id, endpoints["anthropic"])
    if re.match(r"gpt-|o\d|text-embedding-", model_id):
        return Model(model_id, model_id, endpoints["openai"])
    raise Invalid(
        f"no provider is known for the model `{model_id}`",
        f"write `provider/model` with one of {', '.join(endpoints)}, or add one under `providers:` in promptci.yaml",
    )
