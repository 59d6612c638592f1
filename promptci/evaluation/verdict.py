"""The one place where a verdict is drawn. It is a pure function, so merged shards get the verdict of a single run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from promptci.core.record import COMPLETE_ANSWER, Answer, CaseResult, Objection, Record, Results, Verdict
from promptci.core.summary import Figures
from promptci.evaluation.sampling import broad_drop
from promptci.evaluation.summary import summarize
from promptci.support.strings import counted


class Policy(Struct, frozen=True):
    """What the user chose to block on, besides regressions."""

    max_cost_increase: float | None = None
    """A percentage."""
    any_failure_blocks: bool = False


def conclude(results: Results, policy: Policy) -> Record:
    cases, summary = results.cases, summarize(results)
    objections, drop = list(results.objections), None
    if not results.shard:  # These need all the cases, so they wait until the shards are merged.
        drop = broad_drop(case for case in cases if case.known_failure is None)
        objections += _empty_suites(cases)
        objections += _cost_increase(summary.total, policy.max_cost_increase)
        objections += _other_failures(cases) if policy.any_failure_blocks else ()
    verdicts = {objection.verdict for objection in objections}
    verdict: Verdict = "pass"
    if drop or "fail" in verdicts or any(case.blocks for case in cases) or not all(c.passed for c in results.contracts):
        verdict = "fail"
    elif verdicts or any(case.cause for case in cases) or _still_to_run(results):
        verdict = "incomplete"
    found = {name: getattr(results, name) for name in Results.__struct_fields__}
    found["objections"] = tuple(dict.fromkeys(objections))
    return Record(**found, verdict=verdict, broad_drop=drop, summary=summary)


def _still_to_run(results: Results) -> bool:
    """A script that reads a plan's verdict must not take it for a result."""
    return results.planned_only and any(case.change not in ("unchanged", "removed") for case in results.cases)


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


def _other_failures(cases: Sequence[CaseResult]) -> Iterator[Objection]:
    if failing := sum(case.status == "failed" and case.known_failure is None and not case.blocks for case in cases):
        which = f"{counted(failing, 'case')} that this change did not break {'is' if failing == 1 else 'are'}"
        yield Objection("fail", f"Blocked by `fail-on: failure`: {which} failing.")


def _cost_increase(total: Figures | None, percent: float | None) -> Iterator[Objection]:
    if percent is None or total is None or total.base is None:
        return
    # On one model with no price, tokens stand in for dollars.
    shift = total.usd or (None if total.model_changed else total.tokens)
    if shift is None:
        yield Objection("incomplete", "The cost limit cannot be checked without prices. Add `prices` to promptci.yaml.")
    elif shift.is_real and shift.after - shift.noise > shift.before * (1 + percent / 100):
        rise = f"by {shift.ratio:.0%}" if shift.ratio else "from nothing"
        yield Objection("fail", f"Suite cost rose {rise}, more than the {percent:g}% allowed.")
