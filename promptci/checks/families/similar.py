"""What an answer means, by embeddings. Their calls go through the budget and the cache, and count as spend."""

import math

import msgspec
from pydantic import Field

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import quoted
from promptci.checks.options import Phrase
from promptci.core.case import Attempt, SideCall
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.providers.bounds import text_bound
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.embeddings import Embeddings, embeddings_body
from promptci.providers.requests import make_request
from promptci.support.problems import Invalid


class Similar(Check):
    """The answer is close in meaning to a text: the cosine of their embeddings reaches a threshold.

    Scores differ between embedding models, so choose the threshold from a few good and bad answers. Embeddings
    barely notice a "not" or a wrong number: check facts with another check.

    ```yaml
    - similar: You can return it within 30 days.
      threshold: 0.75
      model: ollama/nomic-embed-text
    ```
    """

    name = "similar"
    value: Phrase
    """The text to compare with."""
    threshold: float = Field(0.8, gt=0, le=1)
    """The lowest cosine similarity that passes."""
    model: Phrase = "text-embedding-3-small"
    """An embedding model on an OpenAI-compatible endpoint."""

    @property
    def metric(self) -> str:
        return self.name

    def expectation(self) -> str:
        return f"have a similarity of at least {self.threshold:g} to {quoted(self.value)}"

    def prepare(self, setup: Setup) -> Grader:
        model = setup.model(self.model)
        if PROTOCOLS[model.endpoint.api].sdk != Embeddings.sdk:
            hint = "name an OpenAI-compatible model, such as text-embedding-3-small"
            raise Invalid(f"`{model.endpoint.name}` serves no embeddings", hint, ("model",))
        setup.side_calls.append(SideCall(model, text_bound(self.value.encode()) + model.endpoint.token_margin, 0))

        async def grade(attempt: Attempt) -> Finding:
            if not attempt.sample.text.strip():
                return Finding(False, "it is empty", score=0.0, unfit=True)
            # Both texts in one call, so that the vectors cannot come from two versions of the model.
            body = embeddings_body(model, [self.value, attempt.sample.text])
            # Embeddings are not random, so every sample of the same answer shares index 0.
            reply = await attempt.calls.sample(make_request(model, Embeddings.name, body, keep_reply=True), 0)
            score = round(_cosine(reply), 4)
            return Finding(score >= self.threshold, f"it is {score:g}", score=score)

        return grade


class _Embedding(msgspec.Struct):
    embedding: list[float]


def _cosine(reply: Sample) -> float:
    try:
        one, other = (item.embedding for item in msgspec.convert((reply.reply or {}).get("data"), list[_Embedding]))
        return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other))
    except (ValueError, msgspec.ValidationError, ZeroDivisionError):
        raise Unanswered("transient", "the server did not return two embeddings that can be compared") from None
