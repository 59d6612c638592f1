"""What a check is. Subclass `Check` or `Rule` in any module of `families/`, and it is registered."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from msgspec import Struct
from pydantic import Field

from promptci.checks.excerpts import Span
from promptci.checks.options import MetricName
from promptci.core.case import Attempt, Scale, SideCall, Target
from promptci.core.request import Model
from promptci.core.sample import Sample
from promptci.support.digest import digest
from promptci.support.problems import Problem
from promptci.support.tree import beside, read_text
from promptci.support.values import Strict, under
from promptci.workspace.worker import Function
from promptci.workspace.workspace import Workspace


class Finding(Struct, frozen=True):
    """Whether the expectation holds, before any `not_` is applied."""

    holds: bool
    found: str = ""
    """What was seen, worded to suit either outcome: "it has 72 words"."""
    excerpt: str = ""
    score: float | None = None
    span: Span | None = None
    """The part of the answer that matters. It is cut out as the excerpt only if the check fails."""
    unfit: bool = False
    """The answer is not even of the kind that the check asks about, so it fails with `not_` too."""
    parts: Mapping[str, float] | None = None
    """Further scores, by name."""
    classes: tuple[str, str] | None = None
    """The class that was expected, and the one that was given."""


Grader = Callable[[Attempt], Awaitable[Finding]]
"""Raises `Unanswered` when the check cannot be evaluated."""


class Subject(Struct, frozen=True):
    """The case that a check is being prepared for."""

    name: str
    model: Model | None
    vars: dict[str, Any]
    target: Target


@dataclass
class Setup:
    """A check's view of the repo. Whatever it reads or plans to call through here is noted."""

    workspace: Workspace
    suite: str
    subject: Subject
    """Only a check that sets `per_case` may look at this."""
    resolve_model: Callable[[str], Model]
    update_snapshots: bool = False
    depends_on: list[object] = field(default_factory=list)
    """Data that marks the case as changed when it differs between the sides."""
    side_calls: list[SideCall] = field(default_factory=list)
    lacks: Problem | None = None

    def read(self, path: str) -> str:
        """The text of a file, named relative to the suite."""
        text = read_text(self.workspace.tree, beside(self.suite, path))
        self.depends_on.append(digest(text))
        return text

    def function(self, reference: str) -> Function:
        """`file.py:name` in this side's code, named relative to the suite."""
        function = self.workspace.function(self.suite, reference)
        self.depends_on.append(function.digest)
        return function

    def model(self, model_id: str) -> Model:
        """The model that a check's `model` option names."""
        with under("model"):
            return self.resolve_model(model_id)


CHECKS: dict[str, type["Check"]] = {}


class Check(Strict):
    """The fields are the check's options, and the docstring is its entry in the reference."""

    name: ClassVar[str]
    negatable: ClassVar[bool] = True
    per_case: ClassVar[bool] = False
    """Whether preparing it depends on the case. If not, cases with the same check share one."""
    reads_answer: ClassVar[bool] = True
    """Whether its result depends on the answer. If not, it needs no call."""
    timed: ClassVar[bool] = False
    """Whether it reads the call's latency."""
    gives_reasons: ClassVar[bool] = False
    """Whether what it found is worth keeping for a pass too, as it is for any check that gives a score."""

    own_name: MetricName | None = Field(None, alias="name")
    """Names the check in reports and under `metrics`, and pairs it with its other side when it is edited."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(vars(cls).get("name"), str):
            CHECKS[cls.name] = cls

    @property
    def allows_no_text(self) -> bool:
        """Whether a test with this check expects something other than a finished text."""
        return False

    @property
    def metric(self) -> str | None:
        """What reports call this check's mean, if it has no `name`. None where only the pass rate counts it."""
        return None

    @property
    def score_range(self) -> Scale:
        return 0, 1

    @property
    def part_names(self) -> Iterable[str]:
        """Those of a finding's `parts` that are known beforehand."""
        return ()

    def expectation(self) -> str:
        """Completes "Expected to ..." and "Expected not to ..."."""
        raise NotImplementedError

    def prepare(self, setup: Setup) -> Grader:
        """Do all that needs no answer. Raises `Invalid` for a bad pattern, schema or path."""
        raise NotImplementedError


class Rule(Check):
    """A check that needs nothing but the sample."""

    def apply(self, sample: Sample) -> Finding:
        raise NotImplementedError

    def prepare(self, setup: Setup) -> Grader:
        return self._grade

    async def _grade(self, attempt: Attempt) -> Finding:
        return self.apply(attempt.sample)
