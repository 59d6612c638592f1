"""What an agent did on the way to its answer: a [program](applications.md), or a prompt whose tools give results."""

from pydantic import Field, model_validator

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import quoted
from promptci.checks.options import Count, Phrase
from promptci.checks.tool_use import require_known_tools, require_metered
from promptci.core.case import Attempt
from promptci.core.trace import Trace, sequence
from promptci.support.strings import counted, shorten


class _OnTrace(Check):
    per_case = True

    @property
    def allows_no_text(self) -> bool:
        return True

    def tools(self) -> list[str]:
        raise NotImplementedError

    def apply(self, trace: Trace) -> Finding:
        raise NotImplementedError

    def prepare(self, setup: Setup) -> Grader:
        require_known_tools(setup, self.tools())

        async def grade(attempt: Attempt) -> Finding:
            require_metered(attempt.sample)
            return self.apply(attempt.trace)

        return grade


class ToolOrder(_OnTrace):
    """The model called these tools in this order, and none of them before its turn.

    Other tools may come between, and a tool may be called again once it has had its turn.

    ```yaml
    - tool_order: [verify, refund]
    - tool_order: [search, search, answer]
      exact: true
    ```
    """

    name = "tool_order"
    value: list[Phrase] = Field(min_length=1)
    """The tools' names."""
    exact: bool = False
    """Allow no other call."""

    def tools(self) -> list[str]:
        return self.value

    def expectation(self) -> str:
        return f"call {'exactly ' * self.exact}{quoted(', '.join(self.value))} in that order"

    def apply(self, trace: Trace) -> Finding:
        names = [call.name for call in trace.tool_calls]
        found = f"it called {quoted(sequence(trace.tool_calls)) if names else 'no tool'}"
        return Finding(names == self.value if self.exact else self._in_turn(names), found)

    def _in_turn(self, names: list[str]) -> bool:
        done = 0
        for name in names:
            if self.value[done : done + 1] == [name]:
                done += 1
            elif name in self.value and name not in self.value[:done]:
                return False
        return done == len(self.value)


class ToolCount(_OnTrace):
    """The model called a tool this many times.

    ```yaml
    - tool_count: refund
      min: 1
      max: 1
    - type: tool_count
      max: 6
    ```
    """

    name = "tool_count"
    value: Phrase | None = None
    """The tool's name. Without it, all tools count."""
    min: Count | None = None
    """The fewest calls."""
    max: Count | None = None
    """The most calls."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> "ToolCount":
        if (self.max is None and not self.min) or (self.max is not None and self.max < (self.min or 0)):
            raise ValueError("it needs a `max`, a `min` above 0, or both, and `min` cannot be the greater")
        return self

    def tools(self) -> list[str]:
        return [self.value] if self.value else []

    def expectation(self) -> str:
        limits = [(word, n) for word, n in (("at least", self.min), ("at most", self.max)) if n is not None]
        limits = [("exactly", limits[0][1])] if self.min == self.max else limits
        times = " and ".join(f"{word} {counted(count, 'time')}" for word, count in limits)
        return f"call {quoted(self.value) if self.value else 'tools'} {times}"

    def apply(self, trace: Trace) -> Finding:
        count = sum(self.value in (None, call.name) for call in trace.tool_calls)
        holds = (self.min or 0) <= count and (self.max is None or count <= self.max)
        return Finding(holds, f"it made {counted(count, 'such call')}")


class ToolResult(_OnTrace):
    """A tool gave the model a result with this text in it, in any case of letters.

    A result is known only if it was sent back to the model.

    ```yaml
    - tool_result: search
      contains: 30 days
    ```
    """

    name = "tool_result"
    value: Phrase
    """The tool's name."""
    contains: Phrase
    """The text."""

    def tools(self) -> list[str]:
        return [self.value]

    def expectation(self) -> str:
        return f"get {quoted(self.contains)} from {quoted(self.value)}"

    def apply(self, trace: Trace) -> Finding:
        results = [result for call, result in trace.tool_uses if call.name == self.value and result is not None]
        matching = [result for result in results if self.contains.casefold() in result.casefold()]
        if not results:
            return Finding(False, "the model was given no result of that tool")
        shown = shorten("\n".join(matching or results), 1000)
        return Finding(bool(matching), f"{len(matching):,} of {counted(len(results), 'result')} had it", shown)
