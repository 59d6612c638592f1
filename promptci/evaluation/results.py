"""From a finished trial to its entry in the record."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from promptci.core.case import Case
from promptci.core.errors import Unanswered
from promptci.core.record import ON_BASE, CaseResult, Change, Evidence, SideResult, Status
from promptci.evaluation.pairing import Pair
from promptci.evaluation.statistics import CheckChange
from promptci.evaluation.trial import GradedSample, Stopped, Trial

_LONGEST_QUESTION = 2000
_LONGEST_VAR = 500
_BY_IMPORTANCE: tuple[CheckChange, ...] = ("regressed", "still_failing", "fixed", "flaky")
_PROVEN_STATUS: dict[CheckChange, Status] = {"regressed": "failed", "still_failing": "failed", "fixed": "passed"}


def unsampled_result(pair: Pair, change: Change | None, reason: str) -> CaseResult:
    case = pair.case
    return CaseResult(
        suite=case.suite,
        name=case.name,
        model=case.model_id,
        path=case.path,
        line=case.line,
        status="skipped",
        change=change,
        reason=reason,
        known_failure=case.known_failure,
        newly_known=_newly_known(pair),
        vars={name: both_ends(value, _LONGEST_VAR) for name, value in case.vars.items()},
    )


def trial_result(pair: Pair, trial: Trial, comparing: bool, loosened: tuple[str, ...] = ()) -> CaseResult:
    problem = None if trial.decided else trial.problem or Unanswered("cancelled", "the run was cancelled")
    last_base, last_head = (trial.ending.base, trial.ending.head) if isinstance(trial.ending, Stopped) else (None, None)
    head = _side(pair.case, trial.head, last_head)
    base = _side(pair.base, trial.base, last_base) if pair.base and trial.base_checks is not None else None
    result = replace(unsampled_result(pair, None, ""), status=head.status, head=head, base=base)
    if problem:
        on_base = last_base is not None and problem is last_base.problem
        result = replace(result, reason=ON_BASE + problem.message if on_base else problem.message, cause=problem.cause)
    if not comparing:
        return replace(result, blocks=head.status == "failed" and trial.setup.can_block, newly_known=False)
    if move := trial.first_move:
        result = replace(result, first_move=move, asked=trial.asked)
    if problem:
        return replace(result, change="undecided")
    if trial.setup.once:
        return replace(result, change="still_passing" if head.status == "passed" else "still_failing")

    found: list[CheckChange] = [change for change in _BY_IMPORTANCE if change in trial.changes.values()]
    leading: CheckChange = found[0] if found else "still_passing"
    change: Change = leading
    if base is None:
        change = "added"
    elif loosened and leading in ("still_passing", "fixed"):
        change = "loosened"
    status = _PROVEN_STATUS.get(leading, head.status)
    return replace(
        result,
        status=status,
        head=replace(head, status=status),
        change=change,
        reason=f"no usable base: {trial.base_problem.message}" if trial.base_problem else "",
        blocks=trial.regressed and (trial.setup.can_block or _fails_beyond_what_was_accepted(pair, trial)),
        confirmed=trial.confirmed and leading in ("regressed", "fixed"),
        evidence=tuple(
            Evidence(
                check.label, tally.base or 0, 0 if tally.base is None else tally.samples, tally.head, tally.samples
            )
            for check in pair.case.assertions
            if trial.changes.get(check.identity) == leading and (tally := trial.tally(check.identity))
        ),
        loosened=loosened,
    )


def _newly_known(pair: Pair) -> bool:
    reason = pair.head.known_failure if pair.head else None
    return reason is not None and reason != (pair.base.known_failure if pair.base else None)


def _fails_beyond_what_was_accepted(pair: Pair, trial: Trial) -> bool:
    """A `known_failure` accepts what was failing when it was written. It cannot hide a second check that breaks."""
    if _newly_known(pair) or trial.base_checks is None:
        return False
    broken = {check for check in trial.base_checks if trial.changes.get(check) == "regressed"}
    return bool(broken) and all(sample.failed - broken for sample in trial.base)


def _side(case: Case, samples: Sequence[GradedSample], last: GradedSample | None) -> SideResult:
    """`last` is the sample at which the trial met a problem, on this side or the other."""
    graded = [*samples, last] if last and (last.failed or not last.problem) else samples
    passed = sum(not sample.failed for sample in graded)
    status: Status
    if last and last.problem and not last.failed and not last.problem.skipped:
        status = "error"
    elif graded:
        status = "passed" if 2 * passed >= len(graded) else "failed"
    else:
        status = "skipped"
    return SideResult(
        model=case.model_id,
        status=status,
        passed=passed,
        total=len(graded),
        answers=tuple(answer for sample in (*samples, last) if sample for answer in sample.answers),
        question=both_ends(case.target.question, _LONGEST_QUESTION),
    )


def both_ends(value: Any, limit: int) -> Any:
    """A long text keeps its two ends, cut at white space so that no part of a secret is left behind."""
    if not isinstance(value, str):
        return value
    if len(value) <= limit:
        return str(value)
    start, end = value[: limit // 2].rpartition(" ")[0], value[-limit // 2 :].partition(" ")[2]
    return f"{start} … {end}"
