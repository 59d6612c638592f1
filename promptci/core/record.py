"""The run record. Every report is made from it alone, and `--json` prints it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from promptci.core.amount import Amount, Real, Whole
from promptci.core.sample import Sample
from promptci.support.formats import Damaged, decode_versioned, is_deeper
from promptci.support.problems import Invalid, Place, Problem, UsageError

RECORD_VERSION = 1
_DEEPEST = 200
"""More than a suite may hold. Data that only just decodes would overflow the stack as it is shown."""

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
]

ON_BASE = "on base: "
"""Starts the reason of a case that the base left undecided."""
COMPLETE_ANSWER = "complete_answer"
"""The label of the check that every case has: its answer is neither empty nor cut off."""


class CheckResult(Struct, frozen=True, omit_defaults=True, gc=False):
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


class Answer(Struct, frozen=True, gc=False):
    """A sample with its grades."""

    sample: Sample
    status: Status
    checks: tuple[CheckResult, ...]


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


class Evidence(Struct, frozen=True):
    """How often one check passed. `base_total` is 0 for a new check."""

    check: str
    base_passed: Whole
    base_total: Whole
    head_passed: Whole
    head_total: Whole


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
    blocks: bool = False
    confirmed: bool = False
    """Whether this case's own samples prove its change. Once the verdict is certain, the rest get a shorter look."""
    evidence: tuple[Evidence, ...] = ()
    """The checks that the change rests on."""
    first_move: int = 0
    """On the first samples: -1 if head did worse than base, 1 if better."""
    asked: str = ""
    """With a first move, a digest of the head's request. Cases that ask the same share their answers."""
    loosened: tuple[str, ...] = ()
    """The base's checks that were dropped or eased, and that the head's answer would fail."""
    known_failure: str | None = None
    newly_known: bool = False
    """Whether this change added the `known_failure`, or gave it a new reason."""
    vars: dict[str, Any] = {}
    head: SideResult | None = None
    base: SideResult | None = None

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
    """More cases got worse than chance explains, counting first samples only."""

    worse: Whole
    better: Whole
    chance: Real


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


class BudgetUse(Struct, frozen=True):
    limit: Amount
    used: Amount
    """With a pull request's budget, this covers its earlier runs too."""
    per: Literal["run", "pull_request"] = "run"
    needed: Amount | None = None
    """About how much more it would take to finish, when the budget ran out."""


class Estimate(Struct, frozen=True):
    """The plan for one sample a side. A case that flips is sampled again on top of this."""

    cases: Whole
    calls: Whole
    cached_calls: Whole
    expected: Amount
    worst_case: Amount
    programs: Whole = 0
    """Runs of a `command`, whose calls cannot be known beforehand."""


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


class Record(Struct, frozen=True, kw_only=True):
    version: int = RECORD_VERSION
    mode: Mode
    verdict: Verdict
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
    broad_drop: BroadDrop | None = None
    objections: tuple[Objection, ...] = ()
    notices: tuple[str, ...] = ()
    observations: tuple[str, ...] = ()
    """What a drift check saw move besides the checks: the served model, length, cost, refusals, latency."""
    prompt_changes: tuple[PromptChange, ...] = ()
    contracts: tuple[ContractResult, ...] = ()
    cases: tuple[CaseResult, ...] = ()


def encode_record(record: Record) -> bytes:
    return msgspec.json.encode(record, enc_hook=str)


def _free_form(case: CaseResult) -> list[object]:
    return [case.vars, *(answer.sample.reply for side in (case.base, case.head) if side for answer in side.answers)]


def read_record(path: Path) -> Record:
    try:
        record = decode_versioned(path.read_bytes(), Record, RECORD_VERSION, "this record")
        if any(is_deeper(data, _DEEPEST) for case in record.cases for data in _free_form(case)):
            raise Damaged("it is nested too deeply")
        return record
    except Damaged as damage:
        hint = "save one with `--json > record.json`"
        raise UsageError(Problem(f"this is not a promptci record: {damage}", hint, Place(str(path)))) from None
    except Invalid as fault:
        raise fault.placed(Place(str(path))) from None
