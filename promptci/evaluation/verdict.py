"""The one place where a verdict is drawn. It is a pure function, so merged shards get the verdict of a single run."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from promptci.core.record import (
    COMPLETE_ANSWER,
    EXPECTED_AN_ANSWER,
    CaseResult,
    Grade,
    Objection,
    Record,
    Results,
    Verdict,
)
from promptci.core.summary import Figures
from promptci.evaluation.flips import Group, Moves, broad_drop
from promptci.evaluation.rule import visible_drop
from promptci.evaluation.summary import summarize
from promptci.support.strings import counted


class Policy(Struct, frozen=True):
    """What the user chose to block on, besides regressions."""

    max_cost_increase: float | None = None
    """A percentage."""
    any_failure_blocks: bool = False


def conclude(results: Results, policy: Policy) -> Record:
    cases, summary = results.cases, summarize(results)
    objections, drop, visible = list(results.objections), None, None
    if not results.shard:  # These need all the cases, so they wait until the shards are merged.
        groups = _compared_groups(cases)
        drop = broad_drop((group, Moves(case.moves, case.asked)) for group in groups for case in groups[group])
        visible = _visible_drop(groups.values())
        objections += _untested_suites(cases)
        objections += _cost_increase(cases, summary.total, policy.max_cost_increase)
        objections += _other_failures(cases) if policy.any_failure_blocks else ()
    verdicts = {objection.verdict for objection in objections}
    verdict: Verdict = "pass"
    blocks = any(case.blocks for case in cases) or any(board.blocks for board in summary.scoreboards)
    if drop or blocks or "fail" in verdicts or not all(c.passed for c in results.contracts):
        verdict = "fail"
    elif verdicts or any(case.cause or case.change == "unconfirmed" for case in cases) or _still_to_run(results):
        verdict = "incomplete"
    found = {name: getattr(results, name) for name in Results.__struct_fields__}
    found["objections"] = tuple(dict.fromkeys(objections))
    return Record(**found, verdict=verdict, broad_drop=drop, visible_drop=visible, summary=summary)


def _still_to_run(results: Results) -> bool:
    """A script that reads a plan's verdict must not take it for a result."""
    return results.planned_only and any(case.change not in ("unchanged", "removed") for case in results.cases)


def _compared_groups(cases: Sequence[CaseResult]) -> dict[Group, list[CaseResult]]:
    groups = defaultdict(list)
    for case in cases:
        if case.gate == "cases" and case.known_failure is None and (case.base or case.unpaired or case.first_move):
            groups[case.suite, case.model].append(case)
    return groups


def _visible_drop(groups: Collection[Sequence[CaseResult]]) -> tuple[float, float] | None:
    drops = []
    for cases in groups:
        paired = [case for case in cases if not case.unpaired]
        # A few cases that do not flip are no proof that none would.
        flip_rate = (sum(case.first_move != 0 for case in paired) + 0.5) / (len(paired) + 5)
        drops.append(round(visible_drop(len(cases), flip_rate), 2))
    return (min(drops), max(drops)) if drops else None


def _untested_suites(cases: Sequence[CaseResult]) -> Iterator[Objection]:
    """A case with no whole answer on either side is "already failing". If most are, the suite was not tested."""
    faults: dict[Group, list[Grade | None]] = defaultdict(list)
    for case in cases:
        if case.head and case.head.answers and case.change not in (None, "unchanged") and case.known_failure is None:
            faults[case.suite, case.model].append(_why_no_answer(case))
    for (suite, _), found in faults.items():
        if 2 * len(unanswered := [fault for fault in found if fault]) > len(found):
            share = f"{len(unanswered):,} of {counted(len(found), 'case')} in {suite}"
            if 2 * len(rejected := [fault for fault in unanswered if fault.expected == EXPECTED_AN_ANSWER]) > len(
                unanswered
            ):
                yield Objection("incomplete", f"{share} got no answer: {rejected[0].found}")
            else:
                yield Objection("incomplete", f"{share} had only empty or cut-off answers. Raise `max_tokens`.")


def _why_no_answer(case: CaseResult) -> Grade | None:
    """None if the head gave a whole answer even once, or if its failure blocks anyway."""
    fault = None
    for answer in () if case.blocks or case.head is None else case.head.answers:
        fault = next(
            (each for each in answer.checks if each.check == COMPLETE_ANSWER and each.status == "failed"), None
        )
        if fault is None:
            break
    return fault


def _other_failures(cases: Sequence[CaseResult]) -> Iterator[Objection]:
    judged = (case for case in cases if case.gate == "cases" and case.known_failure is None)
    if failing := sum(case.status == "failed" and not case.blocks for case in judged):
        which = f"{counted(failing, 'case')} that this change did not break {'is' if failing == 1 else 'are'}"
        yield Objection("fail", f"Blocked by `fail-on: failure`: {which} failing.")


def _cost_increase(cases: Sequence[CaseResult], total: Figures | None, percent: float | None) -> Iterator[Objection]:
    if percent is None or total is None:
        return
    if total.base is None:
        if any(case.unpaired for case in cases):
            yield Objection("incomplete", "The cost limit cannot be checked, as the budget paid for no base. Raise it.")
        return
    # On one model with no price, tokens stand in for dollars.
    shift = total.usd or (None if total.model_changed else total.tokens)
    if shift is None:
        yield Objection("incomplete", "The cost limit cannot be checked without prices. Add `prices` to promptci.yaml.")
    elif shift.is_real and shift.after - shift.noise > shift.before * (1 + percent / 100):
        rise = f"by {shift.ratio:.0%}" if shift.ratio else "from nothing"
        yield Objection("fail", f"Suite cost rose {rise}, more than the {percent:g}% allowed.")
