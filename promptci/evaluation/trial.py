"""A trial is one case's samples on both sides, and what they show so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, Answer
from promptci.core.trace import ModelCall
from promptci.evaluation.statistics import SHORT_PROOF, CheckChange, Tally, decide, decide_exactly
from promptci.support.digest import digest


class GradedSample(Struct, frozen=True):
    """One sample of a side with its grades. Where a test sets `samples`, it is that many answers and their vote."""

    failed: frozenset[str]
    """The ids of the checks that failed."""
    answers: tuple[Answer, ...] = ()
    problem: Unanswered | None = None
    """Set when there is no usable answer or grade."""
    ungraded: tuple[tuple[str, Unanswered], ...] = ()
    """The base's checks that gave no grade and are not worth waiting for, each with its error."""


class Sampler(Protocol):
    """Where a trial's samples come from: two commits, a baseline and today, or a simulation."""

    async def sample(self, index: int, with_base: bool) -> tuple[GradedSample | None, GradedSample]:
        """The base's and the head's sample of that index. The base's is None if it was not asked for."""

    async def renew_base(self) -> Unanswered | None:
        """Ask the base again for its first sample, in place of the cached one. Returns what stopped that."""


class TrialSetup(Struct, frozen=True, kw_only=True):
    sampler: Sampler
    head_checks: Sequence[str]
    base_checks: Sequence[str] | None
    """None when the case has no base."""
    once: bool = False
    """There is nothing to compare, so one sample is all."""
    can_block: bool = True
    target: str = ""
    """The digest of the head's target, if other trials could share it."""
    steady: Collection[str] = ()
    """The checks whose result does not depend on the sample."""


class Decided(Struct, frozen=True):
    confirmed: bool
    """False if less proof was asked for, because the verdict was already certain."""


class Stopped(Struct, frozen=True):
    """An error or the budget ended the trial. The samples that met it are kept for the report."""

    problem: Unanswered
    base: GradedSample | None = None
    head: GradedSample | None = None


@dataclass(slots=True, eq=False)
class Trial:
    setup: TrialSetup
    base: list[GradedSample] = field(default_factory=list)
    head: list[GradedSample] = field(default_factory=list)
    changes: dict[str, CheckChange] = field(default_factory=dict)
    """The checks that are decided, apart from those that have always passed."""
    ending: Decided | Stopped | None = None
    base_problem: Unanswered | None = None
    """Why the base was given up."""

    @property
    def decided(self) -> bool:
        return isinstance(self.ending, Decided)

    @property
    def confirmed(self) -> bool:
        return self.ending == Decided(confirmed=True)

    @property
    def problem(self) -> Unanswered | None:
        return self.ending.problem if isinstance(self.ending, Stopped) else None

    @property
    def regressed(self) -> bool:
        return "regressed" in self.changes.values()

    @property
    def base_checks(self) -> Sequence[str] | None:
        """None when there is no usable base. A check that the base cannot grade counts as new."""
        if self.setup.base_checks is None or self.base_problem:
            return None
        ungraded = {check for sample in self.base for check, _ in sample.ungraded}
        return (
            [check for check in self.setup.base_checks if check not in ungraded] if ungraded else self.setup.base_checks
        )

    def tally(self, check: str) -> Tally:
        base = sum(check not in sample.failed for sample in self.base) if check in (self.base_checks or ()) else None
        return Tally(len(self.head), sum(check not in sample.failed for sample in self.head), base)

    @property
    def first_move(self) -> int:
        """Counts only the checks that both sides have, so that by chance it goes either way alike."""
        if not self.base or (base_checks := self.base_checks) is None:
            return 0
        balance = len(self.base[0].failed.intersection(self.setup.head_checks))
        balance -= len(self.head[0].failed.intersection(base_checks))
        return (balance > 0) - (balance < 0)

    @property
    def asked(self) -> str:
        """Equal for trials whose first moves rest on one answer. For a program, that is its first changed call."""
        before, after = (
            [(call.model, call.request) for sample in side[:1] for call in _calls_in(sample)]
            for side in (self.base, self.head)
        )
        return next((digest(call) for call in after if call not in before), self.setup.target)

    @property
    def base_is_older(self) -> bool:
        """Whether the base's first sample came from the cache, and the head's was asked for just now."""
        cached = [all(answer.sample.cached for answer in first.answers) for first in (*self.base[:1], *self.head[:1])]
        return cached == [True, False]

    async def start_over(self) -> None:
        self.base, self.head, self.changes = [], [], {}
        problem = await self.setup.sampler.renew_base()
        # A retired model cannot be asked again, so its cached answers have to do.
        self.ending = Stopped(problem) if problem and not problem.lasting else None

    async def advance(self, proof: float) -> None:
        """Take one more sample a side."""
        setup = self.setup
        base, head = await setup.sampler.sample(len(self.head), self.base_checks is not None)
        # A scorer that crashes on a broken answer must not hide the check that shows what broke.
        goes_on = head.failed and setup.can_block and not setup.once and head.problem and head.problem.lasting
        head_problem = None if goes_on else head.problem
        if base and not head_problem and (hopeless := self._why_useless(base)):
            # A base that can never answer must not hold up the change that mends it.
            self.base_problem, self.base, base = hopeless, [], None
        if problem := head_problem or (base and base.problem):
            self.ending = Stopped(problem, base, head)
            return
        self.head.append(head)
        if base:
            self.base.append(base)
        self.weigh(proof)
        if self.decided and not self.regressed:
            for problem in (sample.problem for sample in self.head if sample.problem):
                self.ending = Stopped(problem)
                break

    def _why_useless(self, base: GradedSample) -> Unanswered | None:
        """The error, if the base will never answer, or can be graded by none of the head's checks."""
        if base.problem:
            return base.problem if base.problem.lasting else None
        if not base.ungraded:
            return None
        shared = set(self.base_checks or ()).intersection(self.setup.head_checks) - {COMPLETE_ANSWER}
        return None if shared - dict(base.ungraded).keys() else base.ungraded[0][1]

    def weigh(self, proof: float) -> None:
        setup = self.setup
        ever_failed = frozenset().union(*(sample.failed for sample in (*self.base, *self.head)))
        undecided = False
        for check in () if setup.once else ever_failed.intersection(setup.head_checks).difference(self.changes):
            tally = self.tally(check)
            if change := decide_exactly(tally) if check in setup.steady else decide(tally, proof):
                self.changes[check] = change
            else:
                undecided = True
        if self.regressed or not undecided:
            self.ending = Decided(confirmed=proof > SHORT_PROOF)


def _calls_in(sample: GradedSample) -> Sequence[ModelCall]:
    return (sample.answers[0].sample.exchanges or ()) if sample.answers else ()
