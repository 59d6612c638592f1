"""A case is one test on one model: how to get an answer, and how to grade it."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, Protocol

from msgspec import Struct

from promptci.core.metrics import Gate
from promptci.core.record import COMPLETE_ANSWER, Grade
from promptci.core.request import Model, Request
from promptci.core.sample import Sample
from promptci.core.trace import Trace
from promptci.support.problems import Problem

REPEAT = 1 << 20
"""Added to a sample's index to ask the same thing again. No case takes so many samples, so no two indexes meet."""

Scale = tuple[float, float]
"""The worst score and the best."""


class Calls(Protocol):
    """How targets and checks reach a model."""

    @property
    def cleanup(self) -> AsyncExitStack:
        """Closed when the run ends, however it ends."""

    async def sample(self, request: Request, index: int) -> Sample:
        """The `index`-th independent answer to a request. Raises `Unanswered`."""


class Target(Protocol):
    """The thing under test."""

    @property
    def digest(self) -> str:
        """Equal on two sides only if they would be asked the same thing in the same way."""

    @property
    def lasting_digest(self) -> str:
        """Like `digest`, but for storing: it ignores the files that only might affect the target."""

    @property
    def requests(self) -> tuple[Request, ...]:
        """The calls that every answer takes, as far as they are known beforehand."""

    @property
    def open_ended(self) -> bool:
        """Whether an answer may take further calls, which are known only as they are made."""

    @property
    def question(self) -> str:
        """What is asked, as plain text for judges and reports."""

    async def answer(self, calls: Calls, index: int) -> Sample:
        """Raises `Unanswered`."""

    def trace(self, sample: Sample) -> Trace:
        """How that answer came about."""


class SideCall(Struct, frozen=True):
    """A call that a check may make to grade one answer, declared so that it can be planned."""

    model: Model | None
    """None stands for the case's judge."""
    input_tokens: int
    """A bound on what the check sends besides the question and the answer."""
    output_tokens: int
    second_try: bool = False
    """Made only when an earlier call gave no usable reply."""


class Attempt(Struct, frozen=True):
    """All that a check sees."""

    case: "Case"
    sample: Sample
    index: int
    calls: Calls

    @property
    def trace(self) -> Trace:
        return self.case.target.trace(self.sample)


class Assertion(Struct, frozen=True, kw_only=True):
    """A check, ready to run."""

    label: str
    identity: str
    """Covers its name or, with none, the check as written. It pairs a check on base with the same one on head."""
    digest: str
    """Covers the check as written, and the files and models behind it."""
    grade: Callable[[Attempt], Awaitable[Grade]]
    """Raises `Unanswered` when the check cannot be evaluated."""
    side_calls: tuple[SideCall, ...] = ()
    reads_answer: bool = True
    """If not, as with ratings, it has the same result on every sample."""
    lacks: Problem | None = None
    """What this installation needs to run it. The suite is valid all the same."""
    timed: bool = False
    """Whether it reads the call's latency, which depends on when the call was made and on what else was running."""
    metrics: tuple[tuple[str, Scale], ...] = ()
    """The metrics that its grades are known to add to."""


class Source(Struct, frozen=True):
    """A piece of a prompt as its author wrote it, for the prompt diff."""

    role: str
    """`prompt`, `system`, `settings` and so on. It pairs the piece with its other side."""
    path: str
    line: int
    text: str


class Case(Struct, frozen=True, kw_only=True):
    suite: str
    name: str
    path: str
    """The file that holds the test: the suite, or its dataset."""
    line: int
    model: Model | None
    """None for a program, which chooses its own."""
    judge: Model | None
    """The judge that the suite or `promptci.yaml` names. Without one, the model judges itself."""
    vars: dict[str, Any]
    target: Target
    assertions: tuple[Assertion, ...]
    sources: tuple[Source, ...] = ()
    samples: int = 1
    min_pass: int = 1
    known_failure: str | None = None
    gate: Gate = "cases"
    """Its suite's, except that a `critical` row is judged as a case."""

    @property
    def model_id(self) -> str:
        return self.model.id if self.model else "command"

    @property
    def needs_answer(self) -> bool:
        """With no check at all, the answer is wanted for people to read."""
        reads = [check.reads_answer for check in self.assertions if check.identity != COMPLETE_ANSWER]
        return any(reads) or not reads

    def model_for(self, call: SideCall) -> Model | None:
        return call.model or self.judge or self.model

    def models(self) -> set[Model]:
        """Every model that the case is known to call, judges included."""
        helpers = {self.model_for(call) for assertion in self.assertions for call in assertion.side_calls}
        return {model for model in (self.model, *helpers) if model}
