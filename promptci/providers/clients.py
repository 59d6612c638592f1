"""Build the SDK client for an endpoint. An SDK is imported only when a call is really sent to it."""

from collections.abc import Mapping
from typing import Any

from promptci.request import Endpoint


def missing_key(endpoint: Endpoint, environ: Mapping[str, str]) -> str | None:
    """The variable to set before this endpoint can be called, if any."""
    if endpoint.key_variable is None or environ.get(endpoint.key_variable, "").strip():
        return None
    return endpoint.key_variable


def open_client(endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> Any:
    key = environ.get(endpoint.key_variable or "", "").strip()
    # The SDKs' own retries would be billed without a reservation.
    settings: dict[str, Any] = {"base_url": endpoint.base_url, "max_retries": 0, "timeout": timeout}
    if endpoint.client == "anthropic":
        import anthropic

        return anthropic.AsyncAnthropic(api_key=key, http_client=anthropic.DefaultAioHttpClient(), **settings)
    import openai

    # Given no key, the SDK would send OPENAI_API_KEY to this endpoint.
    return openai.AsyncOpenAI(api_key=key or "none", http_client=openai.DefaultAioHttpClient(), **settings)
