"""What is asked, of which model, at which endpoint."""

from typing import Any, Literal

from msgspec import Struct

Api = Literal["messages", "responses", "chat", "embeddings"]
Client = Literal["anthropic", "bedrock", "vertex", "openai", "azure"]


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
    options: tuple[tuple[str, str], ...] = ()
    """Further arguments of the SDK's client, such as a region."""
    cap_field: str = "max_tokens"
    """The field that caps output in Chat Completions. No one name works on every server."""
    price_list: str | None = None
    """The provider's id in genai-prices."""
    token_margin: int = 128
    """Input tokens that the server may add to a request, such as a chat template."""


class Model(Struct, frozen=True, cache_hash=True):
    id: str
    """As the user wrote it: `ollama/smollm2:135m`."""
    name: str
    """As the server knows it: `smollm2:135m`."""
    endpoint: Endpoint


class Image(Struct, frozen=True):
    media_type: str
    base64: str


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str
    """JSON text, as the model wrote it."""
    id: str = ""


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Prompt(Struct, frozen=True, kw_only=True):
    """A request before it is put into one protocol's words."""

    messages: tuple[Message, ...]
    system: str | None = None
    max_tokens: int = 1024
    params: dict[str, Any] = {}
    tools: tuple[Tool, ...] = ()
    output_schema: dict[str, Any] | None = None

    def transcript(self) -> str:
        """The conversation as plain text, for judges and reports."""
        if self.system is None and len(self.messages) == 1:
            return self.messages[0].text
        turns = [("system", self.system)] if self.system is not None else []
        turns += [(message.role, message.text) for message in self.messages]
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
    keep_reply: bool = False
    """Whether the sample should carry the provider's whole reply."""
