"""A record's cases, sorted once into the kinds that every report speaks of."""

from collections import defaultdict
from typing import Literal, NamedTuple

from promptci.core.record import CaseResult, Record
from promptci.reports.blocks import Tone
from promptci.support.strings import shorten

Kind = Literal[
    "regressed",
    "failed",
    "undecided",
    "unconfirmed",
    "fixed",
    "flaky",
    "loosened",
    "known",
    "still_failing",
    "added",
    "removed",
    "passed",
    "unchanged",
    "not_run",
    "untested",
    "worse",
    "better",
    "missed",
]
"""`regressed` and `failed` block. In a comparison, `failed` is a new case that fails.

The last three are rows under `gate: metrics`.
"""


class Style(NamedTuple):
    title: str
    tone: Tone
    most: int | None = None
    """How many a comment lists."""


KINDS: dict[Kind, Style] = {
    "regressed": Style("Regressed", "bad"),
    "failed": Style("Failed", "bad"),
    "undecided": Style("Undecided", "warning"),
    "unconfirmed": Style("Not retested", "warning"),
    "untested": Style("Not tested", "warning", 20),
    "worse": Style("Rows that now fail", "warning", 5),
    "loosened": Style("Loosened", "warning"),
    "removed": Style("Removed", "plain"),
    "fixed": Style("Fixed", "good"),
    "better": Style("Rows that now pass", "good", 3),
    "flaky": Style("Flaky", "warning"),
    "still_failing": Style("Already failing", "plain"),
    "missed": Style("Failing rows", "plain", 3),
    "known": Style("Known to fail", "plain"),
    "added": Style("Added", "plain"),
    "passed": Style("Passed", "good"),
    "not_run": Style("Not run", "plain"),
    "unchanged": Style("Unchanged", "plain"),
}
"""In the order in which reports show them."""


def kind_of(case: CaseResult) -> Kind:
    if case.blocks:
        return "regressed" if case.change == "regressed" else "failed"
    if case.cause:
        return "undecided"
    if case.change in ("removed", "unchanged"):
        return case.change
    if case.gate == "none" and case.head:
        return "untested"
    if case.fails_as_known:
        return "known"
    if case.change in ("worse", "better"):
        return case.change
    if case.gate == "metrics" and case.head and case.change != "loosened":
        return "passed" if case.status == "passed" else "missed"
    if case.change in ("fixed", "flaky", "loosened", "added", "still_failing", "unconfirmed"):
        return case.change
    return "passed" if case.status == "passed" else "not_run"


def side_names(record: Record) -> tuple[str, str]:
    """For sentences such as "base passed 5/5, this PR 0/5"."""
    if record.mode == "drift":
        return "baseline", "today"
    if record.mode == "candidate":
        return "current model", "candidate"
    return "base", shorten(record.head.label) if record.head else "head"


class Overview:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.comparing = record.mode in ("compare", "drift", "candidate")
        self.of: dict[Kind, list[CaseResult]] = defaultdict(list)
        for case in record.cases:
            self.of[kind_of(case)].append(case)
        self.blocking = self.of["regressed"] + self.of["failed"]
        self.broken_contracts = [contract for contract in record.contracts if not contract.passed]
        self.needed = len(record.cases) - len(self.of["unchanged"]) - len(self.of["removed"])
        self.decided = self.needed - len(self.of["undecided"]) - len(self.of["not_run"])
        marked = [case for case in record.cases if case.known_failure is not None and case.change != "removed"]
        self.newly_known = [case for case in marked if case.newly_known]
        self.known_but_passing = [
            case
            for case in marked
            if case.status == "passed" and case.change not in ("flaky", "better") and not case.cause
        ]
        answered = (case.head.answers[0] for case in record.cases if case.head and case.head.answers)
        self.unmetered = sum(answer.sample.unmetered for answer in answered)
        self.several_models = len({case.model for case in record.cases}) > 1
