"""The providers that are known by name and reached through their OpenAI-compatible route."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from promptci.core.request import Endpoint


class Host(Struct, frozen=True):
    base_url: str
    price_list: str | None
    """Its id in genai-prices. None for a server that teams run themselves, which may need no key."""
    cap_field: str = "max_tokens"
    refuses: tuple[str, ...] = ()
    """Settings that make it reject a request."""
    renames: dict[str, str] = {}
    """Its own names for OpenAI's settings."""


HOSTS = {
    "gemini": Host("https://generativelanguage.googleapis.com/v1beta/openai", "google"),
    "openrouter": Host("https://openrouter.ai/api/v1", "openrouter"),
    "groq": Host(
        "https://api.groq.com/openai/v1", "groq", "max_completion_tokens", ("logprobs", "top_logprobs", "logit_bias")
    ),
    "mistral": Host("https://api.mistral.ai/v1", "mistral", refuses=("logit_bias",), renames={"seed": "random_seed"}),
    "deepseek": Host("https://api.deepseek.com/v1", "deepseek"),
    "xai": Host("https://api.x.ai/v1", "x-ai", "max_completion_tokens"),
    "vllm": Host("http://127.0.0.1:8000/v1", None),
}
"""Each takes its key from `NAME_API_KEY`, and another address from `NAME_BASE_URL`."""


def host_endpoints(environ: Mapping[str, str]) -> dict[str, Endpoint]:
    return {name: _endpoint(name, host, environ) for name, host in HOSTS.items()}


def _endpoint(name: str, host: Host, environ: Mapping[str, str]) -> Endpoint:
    key, address = f"{name.upper()}_API_KEY", environ.get(f"{name.upper()}_BASE_URL", "").strip().rstrip("/")
    if address and address.count("/") == 2:  # Makers' own SDKs read some of these variables, and expect no path.
        address += urlsplit(host.base_url).path
    return Endpoint(
        name=name,
        client="openai",
        api="chat",
        base_url=address or host.base_url,
        built_in=True,
        key_variable=key if host.price_list or environ.get(key) else None,
        cap_field=host.cap_field,
        price_list=host.price_list,
    )


def is_from_table(endpoint: Endpoint) -> bool:
    """As opposed to a team's own entry of the same name."""
    return endpoint.built_in and endpoint.name in HOSTS
