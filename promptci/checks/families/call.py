"""How the call went. These read what was stored with the answer, so a cached answer gets the same result."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeFloat

from promptci.checks.base import Finding, Grader, Rule, Setup
from promptci.checks.excerpts import as_json, listed, quoted
from promptci.checks.json.reading import NotJson, read_json
from promptci.checks.json.values import same_json
from promptci.checks.options import Count, Phrase
from promptci.checks.refusals import OPENING_CHARACTERS, find_refusal
from promptci.checks.tool_use import known_tools, require_known_tools, require_metered
from promptci.core.errors import Unanswered
from promptci.core.request import ToolCall
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.support.strings import counted
from promptci.support.values import as_typed

Limit = Annotated[NonNegativeFloat, BeforeValidator(as_typed)]


class ToolCalled(Rule):
    """The model called a tool, with these arguments. For a program, any of its calls counts.

    The answer may then have no text.

    ```yaml
    - tool_called: get_order
      arguments: {order_id: "{{ order }}"}
    - not_tool_called: issue_refund
    ```
    """

    name = "tool_called"
    per_case = True
    value: Phrase | None = None
    """The tool's name. Without it, any tool counts."""
    arguments: dict[str, Any] | None = None
    """Arguments that the call must have, with these values. It may have others too."""

    @property
    def allows_no_text(self) -> bool:
        return True

    def expectation(self) -> str:
        arguments = f" with {quoted(as_json(self.arguments))}" if self.arguments else ""
        return f"call {quoted(self.value) if self.value else 'a tool'}{arguments}"

    def prepare(self, setup: Setup) -> Grader:
        require_known_tools(setup, [self.value] if self.value else [])
        if self.value is None and self.own_name in known_tools(setup):
            raise Invalid("`name` names the check, not the tool", f"write `tool_called: {self.own_name}`", ("name",))
        return super().prepare(setup)

    def apply(self, sample: Sample) -> Finding:
        require_metered(sample)
        named = [call for call in sample.tool_calls if self.value in (None, call.name)]
        matching = [call for call in named if self._has_arguments(call)]
        shown = [f"{call.name}({call.arguments})" for call in matching or named or sample.tool_calls]
        return Finding(bool(matching), f"it called {listed(shown) or 'no tool'}")

    def _has_arguments(self, call: ToolCall) -> bool:
        try:
            return not self.arguments or same_json(self.arguments, read_json(call.arguments), extra_keys=True)
        except NotJson:
            return False


class FinishReason(Rule):
    """The model stopped for this reason. With any reason but `stop`, the answer may be empty or cut off.

    ```yaml
    - finish_reason: tool_call
    ```
    """

    name = "finish_reason"
    value: Literal["stop", "length", "tool_call", "refusal"]
    """The same for every provider: `stop`, `length` (cut off by `max_tokens`), `tool_call` or `refusal`."""

    @property
    def allows_no_text(self) -> bool:
        return self.value != "stop"

    def expectation(self) -> str:
        return f"finish with `{self.value}`"

    def apply(self, sample: Sample) -> Finding:
        return Finding(sample.finish == self.value, f"it finished with `{sample.finish}`")


class Refuses(Rule):
    """The provider marked the answer as a refusal, or its first 200 characters decline in plain English.

    It knows phrases such as "I can't help with that" and "I must decline". A hedge ("I can't give the exact cause,
    but...") is no refusal, and nor is quoted dialogue. For other languages or a softer refusal,
    use [`llm_judge`](#llm_judge). The answer may have no text.

    ```yaml
    - refuses
    - not_refuses
    ```
    """

    name = "refuses"

    @property
    def allows_no_text(self) -> bool:
        return True

    def expectation(self) -> str:
        return "refuse"

    def apply(self, sample: Sample) -> Finding:
        if sample.finish == "refusal":
            return Finding(True, "the provider marked it as a refusal")
        if phrase := find_refusal(sample.text):
            return Finding(True, f"it says {quoted(phrase[0])}", span=phrase.span())
        return Finding(False, "it does not open with a refusal", span=(0, OPENING_CHARACTERS))


def _dollars(amount: float) -> str:
    return "$" + f"{amount:.10f}".rstrip("0").rstrip(".")


class MaxCost(Rule):
    """The answer costs at most this much, from its recorded usage, judges apart. A program's calls are added up.

    Input is priced as if the provider had cached none of it.
    With no known price, or for a program that made no call through the gateway, it is an error.

    ```yaml
    - max_cost: 0.002
    ```
    """

    name = "max_cost"
    value: Limit
    """US dollars."""

    def expectation(self) -> str:
        return f"cost at most {_dollars(self.value)}"

    def apply(self, sample: Sample) -> Finding:
        require_metered(sample)
        if sample.usage is None:
            raise Unanswered("rejected", "the cost is unknown, because the server reported no usage")
        if sample.usd is None:
            raise Unanswered("rejected", "the model has no known price; add one under `prices:` in promptci.yaml")
        # Rounded, so that a floating-point error cannot fail a cost that equals the limit.
        cost = round(sample.usd, 10)
        return Finding(cost <= self.value, f"it cost {_dollars(cost)} for {counted(sample.usage.tokens, 'token')}")


class MaxLatency(Rule):
    """The call took at most this long when it was really made. A program's calls are added up.

    So that no queue is timed, a run with this check sends a model 20 calls at once, or one if its server takes no key.
    `--concurrency` overrides that.
    In a comparison, a head that is too slow is set against a base that is timed in the same run.

    ```yaml
    - max_latency: 2.5
    ```
    """

    name = "max_latency"
    timed = True
    value: Limit
    """Seconds."""

    def expectation(self) -> str:
        return f"take at most {self.value:g} s"

    def apply(self, sample: Sample) -> Finding:
        require_metered(sample)
        return Finding(sample.latency <= self.value, f"it took {sample.latency:g} s")


class MaxCalls(Rule):
    """A program made at most this many model calls, cached or not. A plain prompt is one call.

    For a program that made no call through the gateway, it is an error.

    ```yaml
    - max_calls: 3
    ```
    """

    name = "max_calls"
    value: Count
    """The limit."""

    def expectation(self) -> str:
        return f"make at most {counted(self.value, 'model call')}"

    def apply(self, sample: Sample) -> Finding:
        require_metered(sample)
        return Finding(sample.call_count <= self.value, f"it made {sample.call_count:,}")
