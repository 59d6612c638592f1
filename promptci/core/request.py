"""What is asked, of which model, at which endpoint."""

import re
from typing import Any, Literal

from msgspec import Struct

Api = str
"""The name of a wire protocol in `providers/protocols/`."""
Client = Literal["anthropic", "bedrock", "vertex", "openai", "azure"]

DEFAULT_MAX_TOKENS = 1024
DEFAULT_TIMEOUT = 120.0
VARIABLE_IN_HEADER = re.compile(r"\$\{(\w+)\}")


class Endpoint(Struct, frozen=True, cache_hash=True, kw_only=True):
    """A server, and how to speak to it. It names the key's variable and never holds the key."""

    name: str
    client: Client
    api: Api
    base_url: str | None = None
    """None leaves the choice to the SDK."""
    built_in: bool = False
    """A built-in provider takes its address from the environment, not from the repo."""
    key_variable: str | None = None
    headers: tuple[tuple[str, str], ...] = ()
    """As written. A `${VARIABLE}` in a value is filled in only when the client is opened."""
    options: tuple[tuple[str, str], ...] = ()
    """Further arguments of the SDK's client, such as a region."""
    cap_field: str = "max_tokens"
    """The field that caps output in Chat Completions. Servers differ in this. If empty, the model decides."""
    price_list: str | None = None
    """The provider's id in genai-prices."""
    token_margin: int = 128
    """Input tokens that the server may add to a request, such as a chat template."""
    thinking_margin: int | None = None
    """Reasoning tokens that may come on top of the output cap. If None, the model decides."""
    deployments: tuple[tuple[str, str], ...] = ()
    """The model behind each name that the user chose, as on Azure."""

    @property
    def header_variables(self) -> list[str]:
        return [name for _, value in self.headers for name in VARIABLE_IN_HEADER.findall(value)]

    @property
    def secret_variables(self) -> list[str]:
        """The variables whose values are sent to this server."""
        return [*filter(None, [self.key_variable]), *self.header_variables]


class Model(Struct, frozen=True, cache_hash=True):
    id: str
    """As the user wrote it: `ollama/smollm2:135m`."""
    name: str
    """As the server knows it: `smollm2:135m`."""
    endpoint: Endpoint

    @property
    def listed_name(self) -> str:
        """As its maker and the price lists know it."""
        return dict(self.endpoint.deployments).get(self.name, self.name)


class Image(Struct, frozen=True):
    """Or a PDF."""

    media_type: str
    base64: str

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str
    """JSON text, as the model wrote it."""
    id: str = ""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    name: str = ""
    """Who speaks."""

    def plain(self) -> str:
        if not self.images and not self.tool_calls:
            return self.text
        calls = [f"[calls {call.name} with {call.arguments}]" for call in self.tool_calls]
        files = ["[PDF]" if image.is_pdf else "[image]" for image in self.images]
        return "\n".join([*files, self.text, *calls]).strip("\n")


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool = False
    input_examples: tuple[dict[str, Any], ...] = ()


class Prompt(Struct, frozen=True, kw_only=True):
    """A request before it is put into one protocol's words."""

    messages: tuple[Message, ...]
    system: str | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    params: dict[str, Any] = {}
    tools: tuple[Tool, ...] = ()
    tool_choice: str | None = None
    """`auto`, `required`, `none` or a tool's name."""
    output_schema: dict[str, Any] | None = None

    def transcript(self) -> str:
        """The conversation as plain text, for judges and reports."""
        if self.system is None and len(self.messages) == 1:
            return self.messages[0].plain()
        turns = [("system", self.system)] if self.system is not None else []
        turns += [(message.role, message.plain()) for message in self.messages]
        return "\n\n".join(f"[{role}]\n{text}" for role, text in turns)


class Request(Struct, frozen=True, kw_only=True):
    """Exactly what goes over the wire, with the most that it can be billed."""

    model: Model
    api: Api
    body: dict[str, Any]
    digest: str
    """Covers the body and whatever the repo says of the endpoint."""
    max_input_tokens: int
    max_output_tokens: int
    media_tokens: int = 0
    """The part of the input bound that is for images and PDFs."""
    has_pdf: bool = False
    """If so, the input bound is only a guess, and the request is never sent before the provider has counted it."""
    keep_reply: bool = False
    """Whether the sample should carry the provider's whole reply."""
