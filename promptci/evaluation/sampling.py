"""Sample until decided: once a side, then again only where a check flipped."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, Answer, BroadDrop, CaseResult
from promptci.core.sample import Exchange
from promptci.evaluation.statistics import (
    BROAD_DROP_CHANCE,
    SHORT_PROOF,
    Finding,
    Tally,
    decide,
    decide_exactly,
    sign_test,
)
from promptci.support.digest import digest

AT_ONCE = 1000
"""Cases under way. Rate control, not this, sets how many calls are in flight."""
FIRST_WAVE = 10
"""Flips that are always sampled to full depth, so that a report has proven examples to show."""
SUSPECT_SHARD = 0.05
"""A shard sees only its part of a broad drop, so it suspects one sooner."""
LASTING = ("rejected", "model_gone")
"""The causes of an error that another run would meet again."""


class Look(Struct, frozen=True):
    """One sample of a side, or one vote where a test sets `samples`."""

    failed: frozenset[str]
    """The identities of the checks that failed."""
    answers: tuple[Answer, ...] = ()
    problem: Unanswered | None = None
    """Set when there is no usable answer or grade."""
    ungraded: tuple[tuple[str, Unanswered], ...] = ()
    """The base's checks that gave no grade and are not worth waiting for, each with its error."""


class Sides(Protocol):
    """Where a trial's samples come from: two commits, a baseline and today, or a simulation."""

    async def look(self, index: int, with_base: bool) -> tuple[Look | None, Look]:
        """The base's and the head's `index`-th look. The base's is None if it was not asked for."""


@dataclass(slots=True, kw_only=True)
class Trial:
    """The samples of one case, and what they show so far."""

    sides: Sides
    head_checks: Sequence[str]
    base_checks: Sequence[str] | None
    """None when there is no usable base."""
    once: bool = False
    """There is nothing to compare, so one look is all."""
    can_block: bool = True
    target: str = ""
    """The digest of the head's target, if other trials could share it."""
    steady: Collection[str] = ()
    """The checks whose result does not depend on the sample."""
    base: list[Look] = field(default_factory=list)
    head: list[Look] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    """The checks that are decided, apart from those that have always passed."""
    decided: bool = False
    confirmed: bool = False
    problem: Unanswered | None = None
    failed_look: tuple[Look | None, Look] | None = None
    """The looks that raised `problem`, kept for the report."""
    base_problem: Unanswered | None = None
    """Why the base was given up."""

    @property
    def is_open(self) -> bool:
        return not self.decided and self.problem is None

    @property
    def regressed(self) -> bool:
        return "regressed" in self.findings.values()

    def tally(self, check: str) -> Tally:
        has_base = self.base_checks is not None and check in self.base_checks
        base = sum(check not in look.failed for look in self.base) if has_base else None
        return Tally(len(self.head), sum(check not in look.failed for look in self.head), base)

    @property
    def first_move(self) -> int:
        """Counts only the checks that both sides have, so that by chance it goes either way alike."""
        if not self.base or self.base_checks is None:
            return 0
        balance = len(self.base[0].failed.intersection(self.head_checks))
        balance -= len(self.head[0].failed.intersection(self.base_checks))
        return (balance > 0) - (balance < 0)

    @property
    def asked(self) -> str:
        """Equal for trials whose first moves rest on one answer. For a program, that is its first changed call."""
        before, after = (
            [(call.model, call.request) for look in side[:1] for call in _calls_in(look)]
            for side in (self.base, self.head)
        )
        return next((digest(call) for call in after if call not in before), self.target)

    @property
    def base_is_older(self) -> bool:
        """Whether the first look set a stored base against a head that was asked just now."""
        stored = [all(answer.sample.cached for answer in look.answers) for look in (*self.base[:1], *self.head[:1])]
        return stored == [True, False]

    def start_over(self) -> None:
        self.base, self.head, self.findings, self.decided = [], [], {}, False

    async def advance(self, proof: float) -> None:
        """Take one more look at each side."""
        base, head = await self.sides.look(len(self.head), self.base_checks is not None)
        # A scorer that crashes on a broken answer must not hide the check that shows what broke.
        goes_on = head.failed and self.can_block and not self.once and head.problem and head.problem.cause in LASTING
        head_problem = None if goes_on else head.problem
        if base and not head_problem and (hopeless := self._narrow_base(base)):
            # A base that can never answer must not hold up the change that mends it.
            self.base_problem, self.base_checks, self.base, base = hopeless, None, [], None
        if problem := head_problem or (base and base.problem):
            self.problem, self.failed_look = problem, (base, head)
            return
        self.head.append(head)
        if base:
            self.base.append(base)
        self.weigh(proof)
        if self.decided and not self.regressed:
            self.problem = next((look.problem for look in self.head if look.problem), None)
            self.decided = self.problem is None

    def _narrow_base(self, base: Look) -> Unanswered | None:
        """A check that the base cannot grade counts as new. Returns the reason, if that leaves no base to speak of."""
        if base.problem:
            return base.problem if base.problem.cause in LASTING else None
        if not base.ungraded:
            return None
        ungraded = dict(base.ungraded)
        self.base_checks = [check for check in self.base_checks or () if check not in ungraded]
        shared = set(self.base_checks).intersection(self.head_checks) - {COMPLETE_ANSWER}
        return None if shared else base.ungraded[0][1]

    def weigh(self, proof: float) -> None:
        ever_failed = frozenset().union(*(look.failed for look in (*self.base, *self.head)))
        undecided = False
        for check in () if self.once else ever_failed.intersection(self.head_checks).difference(self.findings):
            tally = self.tally(check)
            if finding := decide_exactly(tally) if check in self.steady else decide(tally, proof):
                self.findings[check] = finding
            else:
                undecided = True
        self.decided = self.regressed or not undecided
        self.confirmed = proof > SHORT_PROOF


def _calls_in(look: Look) -> Sequence[Exchange]:
    return (look.answers[0].sample.exchanges or ()) if look.answers else ()


def broad_drop(cases: Iterable[Trial | CaseResult], limit: float = BROAD_DROP_CHANCE) -> BroadDrop | None:
    """Cases that ask the same get the same answer, so they are one toss of the coin between them."""
    balances: Counter[Hashable] = Counter()
    for position, case in enumerate(cases):
        if move := case.first_move:
            balances[case.asked or position] += move
    moves = [(balance > 0) - (balance < 0) for balance in balances.values()]
    worse, better = moves.count(-1), moves.count(1)
    chance = sign_test(worse, better)
    return BroadDrop(worse, better, chance) if chance <= limit else None


Room = Callable[[Trial], AbstractAsyncContextManager[None]]


async def sample_until_decided(
    trials: Sequence[Trial],
    proof: float,
    room: Room = lambda _: nullcontext(),
    on_finished: Callable[[Trial], None] = lambda _: None,
    whole: bool = True,
    renew_base: Callable[[Trial], Awaitable[None]] | None = None,
) -> None:
    """The work comes in waves of a fixed order, so that the same answers always give the same result.

    A shard is not `whole`: a drop among its own cases says nothing certain of the verdict.
    `renew_base` replaces the stored answers and grades of a trial's first look at the base.
    """

    async def look(trial: Trial, proof: float) -> None:
        async with room(trial):
            await trial.advance(proof)
        if not trial.is_open:
            on_finished(trial)

    async def finish(trial: Trial, proof: float) -> None:
        while trial.is_open:
            await look(trial, proof)

    def dropped(limit: float) -> bool:
        return broad_drop((trial for trial in trials if trial.can_block), limit) is not None

    await for_each(trials, lambda trial: look(trial, proof))
    if renew_base and dropped(BROAD_DROP_CHANCE if whole else SUSPECT_SHARD):
        # The model or the judge may have got worse since the base was stored, which is not this change's doing.
        older = [trial for trial in trials if trial.base_is_older]
        for trial in older:
            trial.start_over()
        await for_each(older, renew_base)
        await for_each([trial for trial in older if trial.is_open], lambda trial: look(trial, proof))
    certain = whole and dropped(BROAD_DROP_CHANCE)
    # Likely regressions first: they settle the verdict.
    waiting = sorted((trial for trial in trials if trial.is_open), key=lambda trial: trial.first_move)
    size = FIRST_WAVE
    while waiting:
        wave, waiting = waiting[:size], waiting[size:]
        await for_each(wave, lambda trial: finish(trial, proof))
        if certain or any(trial.regressed and trial.can_block for trial in wave):
            break
        size *= 4
    await for_each(waiting, lambda trial: finish(trial, SHORT_PROOF))


async def for_each(trials: Sequence[Trial], work: Callable[[Trial], Awaitable[None]]) -> None:
    queue = iter(trials)

    async def worker() -> None:
        for trial in queue:
            await work(trial)

    workers = [asyncio.create_task(worker()) for _ in range(min(AT_ONCE, len(trials)))]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
