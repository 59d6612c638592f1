"""The run record. Every report is made from it alone, and `--json` prints it."""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from promptci.core.amount import Amount, Real, Whole
from promptci.core.blame import Blame
from promptci.core.metrics import Gate, Scores, Scoring
from promptci.core.sample import Sample
from promptci.core.summary import Summary

RECORD_VERSION = 1

Mode = Literal["run", "compare", "check", "drift", "candidate"]
Verdict = Literal["pass", "fail", "incomplete"]
Status = Literal["passed", "failed", "error", "skipped"]
Change = Literal[
    "regressed",
    "fixed",
    "flaky",
    "still_failing",
    "still_passing",
    "loosened",
    "added",
    "removed",
    "unchanged",
    "undecided",
    "unconfirmed",
    "worse",
    "better",
]
"""`worse` and `better` are for a row that is sampled only once, because it cannot block on its own."""

ON_BASE = "on base: "
"""Starts the reason of a case that the base left undecided."""
COMPLETE_ANSWER = "complete_answer"
"""The label of the check that every case has: its answer is neither empty nor cut off."""
EXPECTED_AN_ANSWER = "Expected an answer"
"""What that check says of a request that was rejected, or a program that crashed."""


class Grade(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one check made of one answer."""

    check: str
    """A short label, such as `contains: 30 days`."""
    status: Status
    expected: str = ""
    """For a check that did not pass: "Expected to contain `30 days`"."""
    found: str = ""
    """What was seen instead, a judge's reason, or why there is no grade."""
    excerpt: str = ""
    """The part of the answer that matters, or a diff. It may have several lines."""
    score: float | None = None
    """Set by a check that measures on a scale. For any other, a pass is 1 and a failure is 0."""
    id: str = ""
    """Names the check on both sides and in every run, which its label may be too short to do."""
    metrics: Scores | None = None
    """What a named or scored check adds to each of its metrics."""
    classes: tuple[str, str] | None = None
    """For `label`: the class that was expected, and the one that was given."""


class Answer(Struct, frozen=True, gc=False):
    """A sample with its grades."""

    sample: Sample
    status: Status
    checks: tuple[Grade, ...]


class SideResult(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How one side of a case did."""

    model: str
    status: Status
    passed: Whole
    total: Whole
    """Graded samples. With `samples` and `min_pass`, each vote counts as one."""
    answers: tuple[Answer, ...]
    question: str = ""
    """What was asked, shortened if it is long."""
    scores: Scores | None = None
    """What the case adds to each metric, from its first sample alone."""
    classes: dict[str, tuple[str, str]] | None = None
    """For each `label` check's metric: the class that was expected, and the one that the first answer gave."""


class Evidence(Struct, frozen=True, omit_defaults=True):
    """How often one check passed. `base_total` is 0 for a new check."""

    check: str
    base_passed: Whole
    base_total: Whole
    head_passed: Whole
    head_total: Whole
    scores: tuple[Real, Real] | None = None
    """For a check that was failing already and whose score fell further: its mean on base and on head."""


class CaseResult(Struct, frozen=True, omit_defaults=True, kw_only=True):
    suite: str
    name: str
    model: str
    status: Status
    """The head's."""
    change: Change | None = None
    path: str
    line: Whole
    reason: str = ""
    """Why the case is an error, skipped or undecided, or why it has no base."""
    cause: str | None = None
    """Set when a needed case was left undecided: one of `errors.Cause`."""
    gate: Gate = "cases"
    """Only under `cases` can it block on its own."""
    blocks: bool = False
    confirmed: bool = False
    """Whether this case's own samples prove its change."""
    evidence: tuple[Evidence, ...] = ()
    """The checks that the change rests on."""
    blame: Blame | None = None
    """The edit that broke it, if that was looked for."""
    first_move: int = 0
    """On the first samples: -1 if head did worse than base, 1 if better."""
    later_moves: tuple[int, ...] = ()
    """The same for each further round, when the whole suite was sampled again."""
    asked: str = ""
    """With a move, digests of what the sides asked. Cases that ask the same share their answers."""
    unpaired: bool = False
    """The budget was short, so its base was asked only if its head failed."""
    loosened: tuple[str, ...] = ()
    """The base's checks that were dropped or eased, and that the head's answer would fail."""
    known_failure: str | None = None
    newly_known: bool = False
    """Whether this change added the `known_failure`, or gave it a new reason."""
    vars: dict[str, Any] = {}
    head: SideResult | None = None
    base: SideResult | None = None

    @property
    def moves(self) -> tuple[int, ...]:
        return (self.first_move, *self.later_moves)

    def group(self, column: str) -> str:
        """Its value in a `group_by` column, as text."""
        value = self.vars.get(column)
        return value.strip() if isinstance(value, str) else "" if value is None else json.dumps(value, default=str)

    @property
    def fails_as_known(self) -> bool:
        return self.known_failure is not None and self.status == "failed"

    @property
    def bare_reason(self) -> str:
        """The same whichever side it arose on."""
        return self.reason.removeprefix(ON_BASE)


class ContractResult(Struct, frozen=True, kw_only=True):
    suite: str
    name: str
    passed: bool
    message: str
    path: str
    line: Whole


class PromptChange(Struct, frozen=True, kw_only=True):
    """One piece of a prompt that differs between the sides."""

    role: str
    path: str
    line: Whole
    before: str
    after: str
    cases: Whole
    input_token_change: Real | None = None
    """The mean change in input tokens a call, over the cases that use it and were answered."""


class BroadDrop(Struct, frozen=True):
    """More cases got worse than chance explains."""

    worse: Whole
    better: Whole
    chance: Real
    """A harmless change gives such evidence at most this often."""
    suite: str = ""
    """With `model`, the group that dropped. Empty for the run as a whole."""
    model: str = ""
    rounds: Whole = 1


class Revision(Struct, frozen=True):
    label: str
    """A branch, "this PR", "working tree", a date or a model: whatever names the side."""
    commit: str | None = None


class Spend(Struct, frozen=True):
    """What this run really paid, judges included."""

    tokens: Whole = 0
    usd: Real | None = 0.0
    calls: Whole = 0
    cache_hits: Whole = 0


class LargeCap(Struct, frozen=True):
    """An output cap that makes one call reserve much of the budget."""

    output_tokens: Whole
    reservation: Amount


class BudgetUse(Struct, frozen=True):
    limit: Amount
    used: Amount
    """With a pull request's budget, this covers its earlier runs too."""
    per: Literal["run", "pull_request"] = "run"
    needed: Amount | None = None
    """About how much more it would take to finish, when the budget ran out."""
    large_cap: LargeCap | None = None


class Pushes(Struct, frozen=True):
    """What pushes of one size are expected to cost, further samples included."""

    first: Amount
    later: Amount
    """Each push after the first, which finds the base's answers in the cache."""

    def cost(self, count: int) -> Amount:
        return self.first + self.later * (count - 1)

    def covered_by(self, budget: Amount, most: int) -> int:
        """Where the price is unknown, by tokens alone."""
        limit = Amount(budget.tokens, None) if self.cost(2).usd is None else budget
        return sum(self.cost(count).within(limit) for count in range(1, most + 1))


class Estimate(Struct, frozen=True):
    """The plan for one sample a side. A case that flips is sampled again on top of this."""

    cases: Whole
    calls: Whole
    cached_calls: Whole
    expected: Amount
    worst_case: Amount
    programs: Whole = 0
    """Runs of a `command`, whose calls cannot be known beforehand."""
    pushes: Pushes | None = None

    @property
    def ample(self) -> Amount:
        """A budget to advise before any answer is seen: the first samples at their worst, a few proofs, more pushes."""
        if self.pushes is None:
            return self.worst_case + self.expected
        return self.worst_case * (1 + 6 * min(10 / self.cases, 1)) + self.pushes.cost(5)


class Objection(Struct, frozen=True):
    """A reason for the verdict that belongs to no single case."""

    verdict: Literal["fail", "incomplete"]
    message: str


class Shard(Struct, frozen=True):
    """Marks a record as one part of a run that was split over several jobs."""

    number: Whole
    """From 1."""
    count: Annotated[int, Meta(ge=1, le=9999)]
    plan: str
    """Equal for all the parts of one run."""
    positions: tuple[int, ...]
    """Where each of this part's cases stands in the whole."""


class Results(Struct, frozen=True, kw_only=True):
    """What a run found, before a verdict is drawn from it."""

    version: int = RECORD_VERSION
    mode: Mode
    spend: Spend = Spend()
    budget: BudgetUse | None = None
    planned_only: bool = False
    """A dry run, or the plan as it is shown before the first call."""
    estimate: Estimate | None = None
    shard: Shard | None = None
    base: Revision | None = None
    head: Revision | None = None
    model: str | None = None
    """The model that `--model` put in every suite."""
    duration: Real = 0.0
    suites: tuple[str, ...] = ()
    removed_suites: tuple[str, ...] = ()
    removed_contracts: tuple[str, ...] = ()
    scoring: dict[str, Scoring] = {}
    """Each suite's."""
    eased: tuple[str, ...] = ()
    """Each way in which the change makes a suite's gate or limits easier to pass."""
    objections: tuple[Objection, ...] = ()
    notices: tuple[str, ...] = ()
    observations: tuple[str, ...] = ()
    """What a drift check saw move besides the checks: the served model, length, cost, refusals, latency."""
    prompt_changes: tuple[PromptChange, ...] = ()
    untested_prompts: tuple[PromptChange, ...] = ()
    """Changed files that match `prompts` in promptci.yaml, and that no suite reads."""
    contracts: tuple[ContractResult, ...] = ()
    cases: tuple[CaseResult, ...] = ()


class Record(Results, frozen=True, kw_only=True):
    """The results, with all that follows from them."""

    verdict: Verdict
    broad_drop: BroadDrop | None = None
    visible_drop: tuple[Real, Real] | None = None
    """The fall in pass rate that this run would probably have caught: in its largest suite, and in its smallest."""
    summary: Summary = Summary()


def encode_record(record: Record) -> bytes:
    return msgspec.json.encode(record, enc_hook=str)
