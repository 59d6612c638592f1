"""The verdict: a pure function of a record's cases, so that merged shards get the same one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from promptci.core.record import COMPLETE_ANSWER, Answer, CaseResult, Objection, Record, Verdict
from promptci.evaluation.sampling import broad_drop
from promptci.evaluation.totals import totals


def conclude(record: Record, max_cost_increase: float | None = None) -> Record:
    """`max_cost_increase` is a percentage. Tests over the whole comparison wait until shards are merged."""
    cases = record.cases
    whole = () if record.shard else cases
    drop = broad_drop(case for case in whole if case.known_failure is None)
    objections = (*record.objections, *_empty_suites(whole), *_cost_increase(whole, max_cost_increase))
    verdicts = {objection.verdict for objection in objections}
    verdict: Verdict = "pass"
    if drop or "fail" in verdicts or any(case.blocks for case in cases) or not all(c.passed for c in record.contracts):
        verdict = "fail"
    elif verdicts or any(case.cause for case in cases) or _still_to_run(record):
        verdict = "incomplete"
    return replace(record, verdict=verdict, broad_drop=drop, objections=tuple(dict.fromkeys(objections)))


def _still_to_run(record: Record) -> bool:
    """A script that reads a plan's verdict must not take it for a result."""
    return record.planned_only and any(case.change not in ("unchanged", "removed") for case in record.cases)


def _empty_suites(cases: Sequence[CaseResult]) -> Iterator[Objection]:
    """With no whole answer on either side, every case is "still failing" and nothing was tested."""
    answers: dict[str, list[Answer]] = defaultdict(list)
    for case in cases:
        if case.head and case.change not in (None, "unchanged") and case.known_failure is None:
            answers[case.suite] += case.head.answers
    for suite, given in answers.items():
        if given and all(_is_incomplete(answer) for answer in given):
            yield Objection("incomplete", f"Every answer in {suite} was empty or cut off. Raise `max_tokens`.")


def _is_incomplete(answer: Answer) -> bool:
    return any(result.check == COMPLETE_ANSWER and result.status == "failed" for result in answer.checks)


def _cost_increase(cases: Sequence[CaseResult], percent: float | None) -> Iterator[Objection]:
    if percent is None or not (summed := totals(cases)).compared:
        return
    same_models = all(case.base.model == case.model for case in cases if case.base)
    # On one model with no price, tokens stand in for dollars.
    shift = summed.usd or (summed.tokens if same_models else None)
    if shift is None:
        yield Objection("incomplete", "The cost limit cannot be checked without prices. Add `prices` to promptci.yaml.")
    elif shift.is_real and shift.after - shift.noise > shift.before * (1 + percent / 100):
        rise = f"by {shift.ratio:.0%}" if shift.ratio else "from nothing"
        yield Objection("fail", f"Suite cost rose {rise}, more than the {percent:g}% allowed.")
