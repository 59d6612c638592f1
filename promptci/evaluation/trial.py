"""A trial is one case's samples on both sides, and what they show so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, Protocol

from msgspec import Struct

from promptci.core.errors import Unanswered
from promptci.core.record import Answer, Grade
from promptci.evaluation.comparisons import Comparison
from promptci.evaluation.rule import CheckChange, Decision, Need, Tally, decide, decide_exactly, decide_new
from promptci.support.digest import digest

Side = Literal["base", "head"]

THIS_RUN = "this run"
_TRIES_AT_A_BASE = 3
"""A base that gave a check no result this many times never will. One error says nothing of a side."""
_LONGEST_SILENCE = 32
"""Samples in a row that give an open check no result. Rejections cost nothing, so the budget would never end them."""


class GradedSample(Struct, frozen=True):
    """One sample of a side with its grades. Where a test sets `samples`, it is that many answers and their vote."""

    failed: frozenset[str]
    """The ids of the checks that failed."""
    answers: tuple[Answer, ...] = ()
    problem: Unanswered | None = None
    """Set when there is no usable answer or grade."""
    ungraded: frozenset[str] = frozenset()
    """The ids of the checks that gave no result."""
    rejection: Unanswered | None = None
    """Set when the request was rejected, or the program crashed. That is a failure, and no check has a result."""
    failed_as_head: frozenset[str] = frozenset()
    """On base: which of the head's edited checks the answer fails."""
    other_grades: tuple[Grade, ...] = ()
    """On base, in place of its answers' own: the grades of the head's edited checks, or a baseline's stored ones."""
    runs: frozenset[str] = frozenset()
    """The runs that paid for its calls, judges' included."""

    def passes(self, check: str) -> bool | None:
        if check in self.failed or check in self.failed_as_head:
            return False
        return None if self.rejection or check in self.ungraded else True

    def grades(self, check: str) -> list[Grade]:
        """One for each answer."""
        own = (grade for answer in self.answers for grade in answer.checks if grade.id == check)
        return [grade for grade in self.other_grades if grade.id == check] or list(own)

    def score(self, check: str) -> float | None:
        """A check's own score comes before any of its named ones."""
        scores = [next(iter(grade.metrics.values())) for grade in self.grades(check) if grade.metrics]
        return fmean(scores) if scores else None


class Sampler(Protocol):
    """Where a trial's samples come from: two commits, today's model, or a simulation."""

    async def sample(self, wanted: Sequence[tuple[Side, int]], afresh: bool = False) -> Sequence[GradedSample]:
        """One for each side and index. With `afresh`, no answer that an earlier run cached is used."""

    def mixed_models(self, samples: Sequence[GradedSample]) -> str | None:
        """Says so if these cannot be compared, because one id was served by different models."""


class TrialSetup(Struct, frozen=True, kw_only=True):
    sampler: Sampler
    comparisons: Sequence[Comparison] = ()
    """With none, the first samples are all that is taken."""
    proof: float = 0.0
    """The evidence that it takes to call this case regressed."""
    has_base: bool = False
    baseline: Sequence[GradedSample] = ()
    """The whole base side, if it was stored and cannot be asked again."""
    least_samples: int = 1
    """Of the head."""
    rule: Callable[[Tally], Decision] | None = None
    """In place of the usual one."""
    can_block: bool = True
    needs_both_sides: bool = False
    """Even when the budget is short."""
    suite: str = ""
    model: str = ""
    requests: tuple[str, str] = ("", "")
    """The digests of the base's target and the head's."""


class Stopped(Struct, frozen=True):
    """An error or the budget ended the trial. The sample that met it is kept for the report."""

    problem: Unanswered
    side: Side = "head"
    sample: GradedSample | None = None

    @property
    def is_rejection(self) -> bool:
        return self.problem.cause == "rejected" and not (self.sample and self.sample.answers)


@dataclass(slots=True, eq=False)
class Trial:
    setup: TrialSetup
    base: list[GradedSample] = field(default_factory=list)
    head: list[GradedSample] = field(default_factory=list)
    rounds: int = 0
    """How many of its samples were taken in pairs whatever they would show. Only those can prove a broad drop."""
    decisions: list[Decision] = field(default_factory=list)
    """One for each comparison, on the samples so far."""
    stopped: Stopped | None = None
    base_problem: Unanswered | None = None
    """Why the base was given up."""

    def __post_init__(self) -> None:
        self.base += self.setup.baseline

    @property
    def has_base(self) -> bool:
        return self.setup.has_base and self.base_problem is None

    @property
    def decided(self) -> bool:
        return not (self.stopped or self.need)

    @property
    def regressed(self) -> bool:
        return "regressed" in self.decisions

    @property
    def need(self) -> Need | None:
        """What to sample next. None once the trial is decided or stopped."""
        if self.stopped:
            return None
        if (missing := self.setup.least_samples - len(self.head)) > 0:
            return Need(head=missing)
        needs = [decision for decision in self.decisions if type(decision) is Need]
        return Need(*map(max, zip(*needs, strict=True))) if needs and not self.regressed else None

    @property
    def changes(self) -> list[tuple[Comparison, CheckChange]]:
        decided = zip(self.setup.comparisons, self.decisions, strict=False)
        return [(comparison, decision) for comparison, decision in decided if isinstance(decision, str)]

    def tally(self, comparison: Comparison) -> Tally:
        against = comparison.against
        base = [sample.passes(against) for sample in self.base] if against else []
        head = [sample.passes(comparison.check) for sample in self.head]
        return Tally(base.count(True), len(base) - base.count(None), head.count(True), len(head) - head.count(None))

    def move(self, index: int) -> int:
        """-1 if the head's sample of that index did worse than the base's, 1 if better, and 0 otherwise."""
        base, head, balance = self.base[index], self.head[index], 0
        for comparison in self.setup.comparisons if base.failed or base.failed_as_head or head.failed else ():
            if comparison.against and comparison.in_flips:
                before, after = base.passes(comparison.against), head.passes(comparison.check)
                balance += 0 if before is None or after is None else after - before
        return (balance > 0) - (balance < 0)

    @property
    def moves(self) -> tuple[int, ...]:
        """A stopped trial keeps the pairs that it finished, unless they are from different runs."""
        if not self.has_base or (self.stopped and _span_runs(self.base[: self.rounds] + self.head[: self.rounds])):
            return ()
        return tuple(map(self.move, range(self.rounds)))

    @property
    def asked(self) -> str:
        """What each side asked. For a program, that is its first call that the other side does not make."""
        calls = [
            [(call.model, call.request) for answer in side[0].answers[:1] for call in answer.sample.exchanges or ()]
            for side in (self.base, self.head)
        ]
        firsts = (
            next((digest(call) for call in own if call not in other), None) for own, other in (calls, calls[::-1])
        )
        return " ".join(first or target for first, target in zip(firsts, self.setup.requests, strict=True)).strip()

    @property
    def spans_runs(self) -> bool:
        """Whether some samples are older than others, so that the model or the judge may have moved between them."""
        return self.has_base and bool(self.base) and _span_runs(self.base + self.head)

    async def take(self, need: Need) -> None:
        base = range(len(self.base), len(self.base) + need.base) if self.has_base and not self.setup.baseline else ()
        wanted: list[tuple[Side, int]] = [("base", index) for index in base]
        wanted += [("head", index) for index in range(len(self.head), len(self.head) + need.head)]
        await self._fetch(wanted, afresh=False)
        if self.base and not self.stopped and self.setup.sampler.mixed_models(self.base + self.head):
            await self.renew()
            if not self.stopped and (mixed := self.setup.sampler.mixed_models(self.base + self.head)):
                self.stopped, self.decisions, self.rounds = Stopped(Unanswered("transient", mixed)), [], 0

    def cancel(self) -> None:
        """What is still open is undecided, and so is a difference that only taking old samples again could prove."""
        may_block = self.regressed or any(self.moves) or self.setup.needs_both_sides
        if self.need or (not self.stopped and may_block and self.spans_runs):
            self.stopped = Stopped(Unanswered("cancelled", "the run was cancelled"))

    def resume(self) -> None:
        """Go on without the sample that stopped the trial."""
        self.stopped = None
        self._weigh()

    async def renew(self) -> None:
        """Ask again for every sample that an earlier run paid for."""
        sides: dict[Side, list[GradedSample]] = {"base": self.base, "head": self.head}
        old = [(side, at) for side in sides for at, sample in enumerate(sides[side]) if sample.runs - {THIS_RUN}]
        if old:
            await self._fetch(old, afresh=True)

    async def _fetch(self, wanted: Sequence[tuple[Side, int]], afresh: bool) -> None:
        for (side, index), sample in zip(wanted, await self.setup.sampler.sample(wanted, afresh), strict=True):
            samples, problem = self.base if side == "base" else self.head, sample.problem
            if problem and side == "base" and problem.cause == "model_gone":
                # A retired base must not hold up the change that leaves it. What it once answered has to do.
                self.base_problem = None if afresh else problem
            elif problem and not (side == "head" and self._goes_on_past(sample, problem)):
                if self.stopped is None or side == "head":
                    self.stopped = Stopped(problem, side, sample)
            elif index <= len(samples):
                samples[index : index + 1] = [sample]
        self._weigh()

    def _goes_on_past(self, sample: GradedSample, problem: Unanswered) -> bool:
        """A scorer that crashes on a broken answer must not hide the check that shows what broke."""
        return bool(sample.failed and self.setup.comparisons) and self.setup.can_block and problem.lasting

    def _weigh(self) -> None:
        rejections = [sample.rejection for sample in self.base]
        if len(rejections) >= _TRIES_AT_A_BASE and all(rejections) and not all(each.rejection for each in self.head):
            self.base_problem = rejections[0]
        if self.base_problem:
            self.base = []
        ready = len(self.head) >= self.setup.least_samples and not self.stopped
        self.decisions = list(map(self._decide, self.setup.comparisons)) if ready else []
        if not (self.regressed or self.need or self.stopped):
            self.stopped = next((Stopped(sample.problem) for sample in self.head if sample.problem), None)
        elif max(len(self.base), len(self.head)) >= _LONGEST_SILENCE and self.need:
            self.stopped = next(self._silences(), None)

    def _silences(self) -> Iterator[Stopped]:
        for comparison, decision in zip(self.setup.comparisons, self.decisions, strict=False):
            sides: dict[Side, str | None] = {"head": comparison.check, "base": comparison.against}
            for side, check in sides.items() if type(decision) is Need else ():
                last = (self.base if side == "base" else self.head)[-_LONGEST_SILENCE:]
                if check and sum(sample.passes(check) is None for sample in last) == _LONGEST_SILENCE:
                    problem = last[-1].rejection or last[-1].problem
                    yield Stopped(problem or Unanswered("rejected", "a check gave no result, time after time"), side)

    def _decide(self, comparison: Comparison) -> Decision:
        setup, tally = self.setup, self.tally(comparison)
        if setup.rule:
            return setup.rule(tally)
        if not tally.head_total:
            return "still_passing"
        proof = setup.proof * len(setup.comparisons)
        ungradable = not tally.base_total and len(self.base) >= _TRIES_AT_A_BASE
        if comparison.against is None or not self.has_base or ungradable:
            if comparison.exact and not tally.head_passed:
                return "regressed"
            # An edited check that cannot grade the base's answers is left to its other comparison.
            twice = sum(other.check == comparison.check for other in setup.comparisons) > 1
            return "still_passing" if twice and comparison.in_flips else decide_new(tally, proof)
        if comparison.exact or (comparison.same_answers and tally.head_passed == tally.head_total):
            return decide_exactly(tally)
        decision = decide(tally, proof, bool(setup.baseline))
        if decision in ("still_failing", "flaky") and (bar := self.score_bar(comparison)) is not None:
            return self._further_fall(comparison.check, bar, proof) or decision
        return decision

    def score_bar(self, comparison: Comparison) -> float | None:
        """For a check that was failing already and now scores lower: halfway between the sides' first scores."""
        if not (comparison.same_check and comparison.against and self.base) or self.base[0].passes(comparison.against):
            return None
        before, after = self.base[0].score(comparison.check), self.head[0].score(comparison.check)
        return None if before is None or after is None or after >= before else (before + after) / 2

    def _further_fall(self, check: str, bar: float, proof: float) -> Decision | None:
        """The usual rule, with reaching the bar for a pass. The first samples set the bar, so they are no evidence."""
        base, head = (
            [(score := sample.score(check)) is not None and score >= bar for sample in side[1:]]
            for side in (self.base, self.head)
        )
        if not head:
            return Need(head=1)
        if all(head):
            return None
        # It is a second test of this check, so it takes twice the proof.
        decision = decide(Tally(sum(base), len(base), sum(head), len(head)), 2 * proof, bool(self.setup.baseline))
        return decision if decision == "regressed" or type(decision) is Need else None


def _span_runs(samples: Sequence[GradedSample]) -> bool:
    runs = frozenset().union(*(sample.runs for sample in samples))
    return len(runs) > 1 or "" in runs
