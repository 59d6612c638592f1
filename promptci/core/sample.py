"""What a model answered, and what it used."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from promptci.core.amount import Real, Whole
from promptci.core.request import ToolCall
from promptci.core.trace import ModelCall

Finish = Literal["stop", "length", "tool_call", "refusal", "other"]


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens as the provider counted them. The details are parts of the two totals."""

    input_tokens: Whole = 0
    output_tokens: Whole = 0
    cache_read_tokens: Whole = 0
    cache_write_tokens: Whole = 0
    cache_write_1h_tokens: Whole = 0
    """The part of the cache writes that is kept for an hour."""
    thinking_tokens: Whole = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def uncached(self) -> "Usage":
        """The same tokens, as if the provider had no prompt cache."""
        return Usage(self.input_tokens, self.output_tokens, thinking_tokens=self.thinking_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))


class Sample(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One answer."""

    text: str
    reasoning: str = ""
    """What the model wrote between `<think>` tags before its answer. No check reads it."""
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    """None when nobody counted: the server reported nothing, or a program was not metered."""
    billing: dict[str, str] = {}
    """What the reply says of its own price: `service_tier`, `speed`, `inference_geo`."""
    usd: Real | None = None
    """The usage at today's prices, with no cache of ours or of the provider's. None when the price is unknown."""
    latency: Real = 0.0
    """Seconds that the call took when it was really made."""
    served_model: str = ""
    cached: bool = False
    reading: int = 0
    """Only in the cache and recordings: the version of the rules by which the reply was read."""
    reply: dict[str, Any] | None = None
    """The provider's whole reply, if the request asked to keep it."""
    exchanges: tuple[ModelCall, ...] | None = None
    """The calls behind an answer that may take several. None where the sample is itself one call's reply."""

    @property
    def with_calls(self) -> str:
        """The text, and a line for each tool call."""
        if not self.tool_calls:
            return self.text
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join((self.text, *calls) if self.text.strip() else calls)

    @property
    def call_count(self) -> int:
        return 1 if self.exchanges is None else len(self.exchanges)

    @property
    def unmetered(self) -> bool:
        """A program that made no call, and is not known to use the gateway, may still have paid for one."""
        return self.exchanges == () and self.usage is None


def total_usd(costs: Iterable[float | None]) -> float | None:
    """A sum with one unknown term is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
