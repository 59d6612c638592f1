"""What every wire protocol must say and do, with the defaults that suit most."""

from collections.abc import Mapping

from msgspec import Struct

from promptci.core.request import Api, Endpoint, Message, Model, Prompt, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, Fields, generation_bound, output_cap
from promptci.providers.settings import thinking_beyond_cap


class UnreadableReply(Exception):
    """The server answered with a success status, but its body is not a usable answer."""


class Sdk(Struct, frozen=True, kw_only=True):
    """The library that promptci sends a protocol's requests with."""

    module: str
    headers_variable: str
    """The environment variable from which it reads extra headers."""
    key_header: str | None = None
    """Set where the server wants its key in another header than the SDK's own."""


class GatewayAccess(Struct, frozen=True, kw_only=True):
    """How a user's program is pointed at the gateway, and where the gateway sends its calls."""

    provider: str
    key_variable: str
    """Where the program's SDK looks for its key."""
    key_header: str
    key_prefix: str = ""
    url_variables: tuple[str, ...]
    """Where the program's SDK, or a framework around it, looks for the server's address."""
    url_suffix: str = ""
    forwarded_headers: tuple[str, ...] = ()
    """The program's headers that change what a body means, so that the provider must see them."""
    shared_key_variable: str = ""
    """The SDK reads this too, but it may be the key to the maker's other services, so the program keeps it."""


class WireProtocol:
    name: Api
    """The `api` of endpoints and requests. It is part of each request's digest, so it can never change."""
    title: str
    """Its name in messages to the user."""
    sdk: Sdk
    path: str
    """Where the SDK posts, after its base URL."""
    route: str
    """Where a program posts to the gateway, after an optional `/v1`."""
    access: GatewayAccess
    fields: Fields
    generates = True
    """Whether a model writes the reply. If not, the reply is never streamed, cut short or refused."""

    def build(self, model: Model, prompt: Prompt) -> Body:
        """Needed only where a suite's prompt can be sent in this protocol."""
        raise NotImplementedError

    def bound(self, model: Model, body: Body, text_tokens: int, known: Fields) -> tuple[int, int]:
        """The most input and output tokens that can be billed. Raises `Invalid` if there is no such limit.

        `text_tokens` is the bound on the body's text and images, and `known` holds the fields of every protocol.
        """
        input_tokens, output_tokens = generation_bound(body, text_tokens, self.fields.caps, known)
        return input_tokens, output_tokens + thinking_beyond_cap(model) * (body.get("n") or 1)

    def outgoing(self, request: Request) -> tuple[str, Body]:
        """The path and the body to post. What is changed here stays out of the request's digest."""
        return self.path, request.body

    def read(self, reply: Body) -> Sample:
        """The text, tool calls, finish and usage. The caller handles the errors that a wrong shape raises."""
        raise NotImplementedError

    def missing_route_hint(self, provider: str) -> str:
        """What the user should do when a server does not have this protocol."""
        return "check its address"

    def replayed(self, reply: Body) -> list[Body]:
        """A reply as items of the conversation, for the next request."""
        raise NotImplementedError

    # The rest is used only by the gateway.

    def unfolded(self, body: Body, earlier: Mapping[str, tuple[Body, Body]]) -> Body:
        """With the stored conversation that it names written out. `earlier` has requests and replies, by their id."""
        return body

    def serves(self, path: str) -> bool:
        return path.removeprefix("/v1").rstrip("/") == self.route

    def incoming(self, path: str, body: Body) -> Body:
        """A program's body, with `model` and `stream` in it even if the protocol puts them in the path."""
        return body

    def new_turns(self, body: Body) -> list[Message]:
        """What a program's request adds to the conversation, after the model's last turn."""
        added: list[Message] = []
        for turn in (turn for name in self.fields.turns for turn in as_items(body.get(name))):
            messages = self.read_turn(turn)
            added = [] if messages is None else added + messages
        return added

    def read_turn(self, turn: Body) -> list[Message] | None:
        """The user's words and the tools' results in one item of a conversation. None if it is the model's own."""
        if turn.get("role") == "tool":
            return [Message("tool", text_in(turn.get("content")), tool_call_id=str(turn.get("tool_call_id") or ""))]
        if turn.get("role") in ("system", "developer"):
            return []
        return [Message("user", text_in(turn.get("content")))] if turn.get("role") == "user" else None

    def upstream(self, endpoints: Mapping[str, Endpoint], environ: Mapping[str, str]) -> Endpoint:
        """Where a program's calls are sent."""
        return endpoints[self.access.provider]

    def capped(self, model: Model, body: Body, default: int) -> Body:
        """A program's body with its own output cap, or else `default`, in the one field that the server obeys."""
        caps = self.fields.caps
        if not caps:
            return body
        others = {name: value for name, value in body.items() if name not in caps}
        return others | {self.cap_field(model): output_cap(body, caps) or default}

    def cap_field(self, model: Model) -> str:
        return self.fields.caps[0]

    def stream(self, body: Body, reply: Body) -> bytes:
        """A whole reply, as the server-sent events that the provider would have streamed for `body`."""
        raise NotImplementedError


def as_items(content: object) -> list[Body]:
    """Where a protocol takes a list of turns or of blocks, it takes plain text too."""
    if isinstance(content, str):
        return [{"role": "user", "content": content, "text": content}]
    return [item for item in content if isinstance(item, dict)] if isinstance(content, list) else []


def text_in(content: object) -> str:
    return "\n".join(block["text"] for block in as_items(content) if isinstance(block.get("text"), str))
