"""One module for each wire protocol. To add one, subclass `WireProtocol` and list it here."""

from promptci.providers.bounds import merged
from promptci.providers.protocols.base import WireProtocol
from promptci.providers.protocols.chat import Chat
from promptci.providers.protocols.embeddings import Embeddings
from promptci.providers.protocols.gemini import Gemini, GeminiEmbeddings
from promptci.providers.protocols.messages import Messages
from promptci.providers.protocols.responses import Responses

PROTOCOLS: dict[str, WireProtocol] = {
    each.name: each for each in (Messages(), Responses(), Chat(), Embeddings(), Gemini(), GeminiEmbeddings())
}

ALL_FIELDS = merged([protocol.fields for protocol in PROTOCOLS.values()])
"""Proxies accept one protocol's fields and blocks in another's body, so any body is searched for all of them."""
