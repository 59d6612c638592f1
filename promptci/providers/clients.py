"""Build the SDK client for an endpoint. An SDK is imported only when a call is really sent to it."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from promptci.core.errors import Unanswered
from promptci.core.request import VARIABLE_IN_HEADER, Endpoint
from promptci.providers.endpoints import is_azure_v1
from promptci.providers.protocols import PROTOCOLS
from promptci.support.collector import collector_paused

_AZURE_TOKEN = "AZURE_OPENAI_AD_TOKEN"
_FEDERATION = ("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
_IDENTITY = ("ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")
_BEFORE_FEDERATION = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE")
"""The SDK signs in with any of these in preference."""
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
    if any(_value(environ, name) for name in _BEFORE_FEDERATION) or _federates(environ):
        return True
    home = environ.get("HOME")
    profiles = environ.get("ANTHROPIC_CONFIG_DIR") or (home and f"{home}/.config/anthropic")
    return any(Path(profiles, name).is_file() for name in ("active_config", "configs/default.json") if profiles)


def _federates(environ: Mapping[str, str]) -> bool:
    is_set = {name for name in (*_BEFORE_FEDERATION, *_FEDERATION, *_IDENTITY) if _value(environ, name)}
    return is_set.isdisjoint(_BEFORE_FEDERATION) and is_set.issuperset(_FEDERATION) and not is_set.isdisjoint(_IDENTITY)


@cache
def _shared_sign_in(base_url: str, settings: frozenset[tuple[str, str]]) -> Callable[..., Any] | None:
    """An identity token may be good for one exchange only, so all clients with the same settings share its result."""
    from anthropic.lib.credentials import AccessToken, TokenCache, default_credentials

    if (found := default_credentials(base_url=base_url)) is None:
        return None
    tokens = TokenCache(found.provider)

    def token(*, force_refresh: bool = False) -> AccessToken:
        if force_refresh:
            tokens.invalidate()
        return AccessToken(tokens.get_token(), expires_at=0)  # With 0, a client keeps no copy of its own.

    return token


def open_client(endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> tuple[Any, Any]:
    """The SDK's client, and the HTTP client inside it. Raises `Unanswered` if the SDK cannot be set up."""
    with collector_paused():
        sdk = import_module(PROTOCOLS[endpoint.api].sdk.module)
    http_client = sdk.DefaultAioHttpClient(follow_redirects=False)  # A redirect could leak a secret header.
    if key_header := PROTOCOLS[endpoint.api].sdk.key_header:

        async def move_key(request: Any) -> None:
            request.headers.pop("authorization", None)
            request.headers[key_header] = _key(endpoint, environ)

        http_client.event_hooks["request"].append(move_key)
    return _sdk_client(sdk, http_client, endpoint, environ, timeout), http_client


def _sdk_client(sdk: Any, http_client: Any, endpoint: Endpoint, environ: Mapping[str, str], timeout: float) -> Any:
    key = _key(endpoint, environ) or None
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
            if is_azure_v1(endpoint):
                return sdk.AsyncOpenAI(base_url=f"{root}/openai/v1", api_key=key, **settings)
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
            elif _federates(environ):
                ours = frozenset(item for item in environ.items() if item[0].startswith("ANTHROPIC_"))
                settings["credentials"] = _shared_sign_in(str(endpoint.base_url), ours)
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
        if endpoint.client == "openai" or is_azure_v1(endpoint):
            # Omitting `Authorization` would also drop this endpoint's own key, so overwrite it instead.
            own = f"Bearer {_key(endpoint, environ) or 'none'}"
            headers |= {name: own for name in names if name.lower() == "authorization"}
    for name, written in endpoint.headers:
        headers[name] = VARIABLE_IN_HEADER.sub(lambda found: _value(environ, found[1]), written)
    return headers


def _key(endpoint: Endpoint, environ: Mapping[str, str]) -> str:
    """Azure's v1 route takes a token in the same place as a key."""
    key = _value(environ, endpoint.key_variable or "")
    return key or (_value(environ, _AZURE_TOKEN) if is_azure_v1(endpoint) else "")


def _require_extra(endpoint: Endpoint) -> None:
    try:
        import_module(_EXTRAS[endpoint.client])
    except ImportError:
        message = f"{endpoint.name} needs a library that is not installed: pip install 'anthropic[{endpoint.client}]'"
        raise Unanswered("provider_stopped", message) from None


def _value(environ: Mapping[str, str], variable: str) -> str:
    return environ.get(variable, "").strip()
