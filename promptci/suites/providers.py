"""The `providers:` and `prices:` of promptci.yaml."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import Field, NonNegativeInt

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import VARIABLE_IN_HEADER, Api, Client, Endpoint
from promptci.providers.hosts import is_from_table
from promptci.providers.prices import Rates
from promptci.support.problems import Invalid
from promptci.support.values import Strict, Text

Kind = Literal["compatible", "azure", "bedrock", "vertex"]
Price = Annotated[float, Field(ge=0, le=MAX_AMOUNT)]

_OTHERS_SECRETS = re.compile(r"(ANTHROPIC|OPENAI)_(API|AUTH|ADMIN|IDENTITY|CUSTOM|WEBHOOK)_|(GITHUB|GH|INPUT|ACTIONS)_")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_ANY_KIND = {"type", "base_url", "key_variable", "headers", "price", "price_list", "token_margin", "thinking_margin"}
_KEYS = {
    "built-in": {"api", "headers", "price", "cap_field", "token_margin", "thinking_margin"},
    "compatible": _ANY_KIND | {"api", "cap_field"},
    "azure": _ANY_KIND | {"api", "cap_field", "api_version", "deployments"},
    "bedrock": _ANY_KIND | {"region", "deployments"},
    "vertex": _ANY_KIND | {"region", "project"},
}
_REQUIRED = {"compatible": ("base_url",), "azure": ("base_url",), "vertex": ("region", "project")}
_PRICE_LISTS = {"azure": "azure", "bedrock": "aws", "vertex": "google"}


class PriceEntry(Strict):
    """Dollars for a million tokens."""

    input: Price
    output: Price
    cache_read: Price | None = None
    cache_write: Price | None = None

    def rates(self) -> Rates:
        read, write = (self.input if rate is None else rate for rate in (self.cache_read, self.cache_write))
        return Rates(self.input, self.output, read, write, write)


class ProviderEntry(Strict):
    type: Kind | None = None
    """The default is the provider's name if that is a type, and otherwise `compatible`."""
    base_url: Text | None = None
    key_variable: Text | None = None
    """The name of the environment variable that holds the key."""
    api: Literal["chat", "responses", "messages"] | None = None
    """The protocol: Chat Completions, Responses or Anthropic's Messages."""
    headers: dict[str, Text] = {}
    """Sent with every request. `${NAME}` in a value is read from the environment."""
    price: PriceEntry | None = None
    """For all of this provider's models."""
    price_list: Text | None = None
    """The provider's id in genai-prices, such as `groq`."""
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The field that caps output in Chat Completions."""
    token_margin: NonNegativeInt | None = None
    """Input tokens that the server may add to each request."""
    thinking_margin: NonNegativeInt | None = None
    """Reasoning tokens that a model may use beyond the output cap, as xAI's do."""
    api_version: Text | None = None
    """A dated version of Azure's API. Without one, its v1 API is used."""
    deployments: dict[str, Text] = {}
    """The model behind each Azure deployment or Bedrock profile."""
    region: Text | None = Field(None, pattern=r"^[a-z0-9-]+$")
    project: Text | None = None
    """The Google Cloud project."""


def make_endpoint(name: str, entry: ProviderEntry, built_in: Endpoint | None) -> Endpoint:
    """Raises `Invalid`, placed inside the entry."""
    if not re.fullmatch(r"[\w.-]+", name):
        raise Invalid(f"`{name}` cannot be a provider's name", "use letters, digits and `-`")
    if built_in and is_from_table(built_in) and (entry.base_url or entry.type):
        built_in = None  # The team's own entry takes the name over, and inherits no key.
    kind = "built-in" if built_in else entry.type or (name if name in _PRICE_LISTS else "compatible")
    if stray := sorted(entry.model_fields_set - _KEYS[kind]):
        hint = "give the server a provider of its own, with its own key" if built_in else "remove it, or set `type`"
        raise Invalid(f"the {kind} provider `{name}` takes no `{stray[0]}`", hint, (stray[0],))
    for key in _REQUIRED.get(kind, ()):
        if not getattr(entry, key):
            raise Invalid(f"the provider `{name}` has no `{key}`", f"add `{key}:` to it")
    _check_secrets(entry)
    endpoint = built_in or _own_endpoint(name, kind, entry)
    if (entry.api == "messages") != (endpoint.api == "messages") and entry.api:
        raise Invalid(f"`{name}` does not speak `{entry.api}`", "remove `api`", ("api",))
    return replace(
        endpoint,
        api=entry.api or endpoint.api,
        headers=tuple(sorted((header, str(value).strip()) for header, value in entry.headers.items())),
        cap_field=entry.cap_field or endpoint.cap_field,
        token_margin=endpoint.token_margin if entry.token_margin is None else entry.token_margin,
        thinking_margin=entry.thinking_margin,
    )


def _own_endpoint(name: str, kind: str, entry: ProviderEntry) -> Endpoint:
    speaks: dict[str, tuple[Client, Api]] = {
        "compatible": ("anthropic", "messages") if entry.api == "messages" else ("openai", "chat"),
        "azure": ("azure", "chat" if entry.api_version else "responses"),
        "bedrock": ("bedrock", "messages"),
        "vertex": ("vertex", "messages"),
    }
    options = {
        "api_version": entry.api_version,
        "aws_region" if kind == "bedrock" else "region": entry.region,
        "project_id": entry.project,
    }
    return Endpoint(
        name=name,
        client=speaks[kind][0],
        api=speaks[kind][1],
        base_url=_base_url(entry.base_url) if entry.base_url else None,
        key_variable=entry.key_variable or ("AZURE_OPENAI_API_KEY" if kind == "azure" else None),
        options=tuple((option, str(value)) for option, value in options.items() if value),
        cap_field="max_completion_tokens" if kind == "azure" else "",
        price_list=entry.price_list or _PRICE_LISTS.get(kind),
        deployments=tuple(sorted(entry.deployments.items())),
    )


def _base_url(written: str) -> str:
    try:
        url = urlsplit(written.strip())
        is_address = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_address = False
    if not is_address or "$" in written:
        raise Invalid("`base_url` is not a URL", "write it out, such as `https://llm.example.com/v1`", ("base_url",))
    if url.username or url.password or url.query:
        hint = "keep the key in the environment, and name it in `key_variable` or in a header"
        raise Invalid("`base_url` may not hold a password or a query", hint, ("base_url",))
    # People often paste the full URL of a request where only the server's base URL belongs.
    return re.sub(r"/(chat/completions|responses|v1/messages)$", "", written.strip().rstrip("/"))


def _check_secrets(entry: ProviderEntry) -> None:
    if entry.key_variable is not None and not _VARIABLE.fullmatch(entry.key_variable):
        hint = "write only the name, such as `GROQ_API_KEY`, and keep the key itself in the environment"
        raise Invalid("`key_variable` is not the name of a variable", hint, ("key_variable",))
    named: list[tuple[str, tuple[str, ...]]] = [(entry.key_variable or "", ("key_variable",))]
    for header, value in entry.headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", header) or not (value.isascii() and value.strip().isprintable()):
            raise Invalid(f"`{header}` is not a valid header", "use plain ASCII on one line", ("headers", header))
        named += [(variable, ("headers", header)) for variable in VARIABLE_IN_HEADER.findall(value)]
    for variable, at in named:
        if _OTHERS_SECRETS.match(variable.upper()):
            message = f"promptci.yaml may not send {variable} anywhere"
            raise Invalid(message, "give this provider a variable of its own", at)
