"""Build the SDK client for an endpoint. An SDK is imported only when a call is really sent to it."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from promptci.core.errors import Unanswered
from promptci.core.request import VARIABLE_IN_HEADER, Endpoint
from promptci.providers.protocols import PROTOCOLS
from promptci.support.collector import collector_paused

_AZURE_TOKEN = "AZURE_OPENAI_AD_TOKEN"
_FEDERATION = ("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
_EXTRAS = {"bedrock": "botocore", "vertex": "google.auth"}


def missing_key(endpoint: Endpoint, environ: Mapping[str, str]) -> str | None:
    """The variable to set before this endpoint can be called, if any."""
    for variable in endpoint.secret_variables:
        if not _value(environ, variable) and not (
            variable == endpoint.key_variable and _has_other_credentials(endpoint, environ)
        ):
            return variable
    return None


def _has_other_credentials(endpoint: Endpoint, environ: Mapping[str, str]) -> bool:
    """Whether the SDK can sign in without an API key. Every run asks this, so it avoids the SDK's slow import."""
    if endpoint.client == "azure":
        return bool(_value(environ, _AZURE_TOKEN))
    if endpoint.client != "anthropic" or not endpoint.built_in:
        return False
    if _value(environ, "ANTHROPIC_AUTH_TOKEN") or _value(environ, "ANTHROPIC_PROFILE"):
        return True
    has_identity = _value(environ, "ANTHROPIC_IDENTITY_TOKEN") or _value(environ, "ANTHROPIC_IDENTITY_TOKEN_FILE")
    if has_identity and all(_value(environ, name) for name in _FEDERATION):
        return True
    home = environ.get("HOME")
    profiles = environ.get("ANTHROPIC_CONFIG_DIR") or (home and f"{home}/.config/anthropic")
    return any(Path(profiles, name).is_file() for name in ("active_config", "configs/default.json") if profiles)


def open_client(endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> tuple[Any, Any]:
    """The SDK's client, and the HTTP client inside it. Raises `Unanswered` if the SDK cannot be set up."""
    with collector_paused():
        sdk = import_module(PROTOCOLS[endpoint.api].sdk.module)
    http_client = sdk.DefaultAioHttpClient(follow_redirects=False)  # A redirect could leak a secret header.
    return _sdk_client(sdk, http_client, endpoint, environ, timeout), http_client


def _sdk_client(sdk: Any, http_client: Any, endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> Any:
    key = _value(environ, endpoint.key_variable or "") or None
    if endpoint.client in _EXTRAS and key is None:
        _require_extra(endpoint)
    settings: dict[str, Any] = {
        "max_retries": 0,  # The SDKs' own retries would be billed without the budget knowing.
        "timeout": timeout,
        "default_headers": _headers(endpoint, environ, sdk.omit),
        "http_client": http_client,
        **dict(endpoint.options),
    }
    try:
        if endpoint.client == "azure":
            token = None if key else _value(environ, _AZURE_TOKEN)
            root = str(endpoint.base_url).removesuffix("/v1").removesuffix("/openai")
            return sdk.AsyncAzureOpenAI(azure_endpoint=root, api_key=key, azure_ad_token=token, **settings)
        settings["base_url"] = endpoint.base_url
        if endpoint.client == "bedrock":
            return sdk.AsyncAnthropicBedrock(api_key=key, **settings)
        if endpoint.client == "vertex":
            return sdk.AsyncAnthropicVertex(access_token=key, **settings)
        # Given no key, an SDK would send ANTHROPIC_API_KEY or OPENAI_API_KEY to any server. "none" prevents that.
        if endpoint.client == "anthropic":
            if not endpoint.built_in:
                settings["base_url"] = str(endpoint.base_url).removesuffix("/v1")  # The SDK adds that itself.
            return sdk.AsyncAnthropic(api_key=key if endpoint.built_in else key or "none", **settings)
        return sdk.AsyncOpenAI(api_key=key or "none", **settings)
    except Exception as error:
        raise Unanswered("provider_stopped", f"cannot sign in to {endpoint.name}: {error}") from None


def _headers(endpoint: Endpoint, environ: Mapping[str, str], omit: object) -> dict[str, object]:
    headers: dict[str, object] = {}
    if endpoint.name not in ("anthropic", "openai"):
        # The SDKs send these headers from the environment to every server. They may hold a proxy's key, so omit them.
        custom = environ.get(PROTOCOLS[endpoint.api].sdk.headers_variable, "")
        names = [line.partition(":")[0].strip() for line in custom.splitlines() if ":" in line]
        headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], omit)
        if endpoint.client == "openai":
            # Omitting `Authorization` would also drop this endpoint's own key, so overwrite it instead.
            own = f"Bearer {_value(environ, endpoint.key_variable or '') or 'none'}"
            headers |= {name: own for name in names if name.lower() == "authorization"}
    for name, written in endpoint.headers:
        headers[name] = VARIABLE_IN_HEADER.sub(lambda found: _value(environ, found[1]), written)
    return headers


def _require_extra(endpoint: Endpoint) -> None:
    try:
        import_module(_EXTRAS[endpoint.client])
    except ImportError:
        message = f"{endpoint.name} needs a library that is not installed: pip install 'anthropic[{endpoint.client}]'"
        raise Unanswered("provider_stopped", message) from None


def _value(environ: Mapping[str, str], variable: str) -> str:
    return environ.get(variable, "").strip()
