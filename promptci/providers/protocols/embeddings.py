"""OpenAI's embeddings API."""

from promptci.core.request import Api, Model
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, Fields
from promptci.providers.protocols.base import UnreadableReply, WireProtocol
from promptci.providers.protocols.openai_common import (
    ACCESS,
    SDK,
    read_usage,
)


class Embeddings(WireProtocol):
    name: Api = "embeddings"
    title = "embeddings"
    sdk = SDK
    path = route = "/embeddings"
    access = ACCESS
    fields = Fields(turns=("input",))
    generates = False

    def bound(self, model: Model, body: Body, text_tokens: int, known: Fields) -> tuple[int, int]:
        return text_tokens, 0

    def read(self, reply: Body) -> Sample:
        """A sample has no field for vectors. To get them, set `keep_reply` on the request and read the reply."""
        if not reply["data"]:
            raise UnreadableReply("the reply holds no embedding")
        return Sample(text="", usage=read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens"))


def embeddings_body(model: Model, texts: list[str]) -> Body:
    return {"model": model.name, "input": texts, "encoding_format": "float"}
