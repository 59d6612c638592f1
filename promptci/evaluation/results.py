"""From a finished trial to its entry in the record."""

from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from promptci.core.case import Case
from promptci.core.record import ON_BASE, CaseResult, Change, Evidence, SideResult, Status
from promptci.evaluation.comparisons import Comparison
from promptci.evaluation.pairing import Pair
from promptci.evaluation.rule import CheckChange
from promptci.evaluation.scores import scored_base, scored_head
from promptci.evaluation.trial import GradedSample, Trial
from promptci.support.strings import both_ends

_ROOM = 10_000_000
"""Characters of prompts in a side of the record. Cases share them, so only a large run's long prompts are shortened."""
_LEAST_ROOM = 2000
_BY_IMPORTANCE: tuple[CheckChange, ...] = ("regressed", "still_failing", "fixed", "flaky", "still_passing")
_PROVEN_STATUS: dict[CheckChange, Status] = {"regressed": "failed", "still_failing": "failed", "fixed": "passed"}


def unsampled_result(pair: Pair, change: Change | None, reason: str, room: int = _LEAST_ROOM) -> CaseResult:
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
        gate=case.gate,
        known_failure=case.known_failure,
        newly_known=_newly_known(pair),
        vars={name: both_ends(it, room // 4) if isinstance(it, str) else it for name, it in case.vars.items()},
    )


def trial_result(pair: Pair, trial: Trial, comparing: bool, among: int, loosened: tuple[str, ...] = ()) -> CaseResult:
    """`among` is the number of cases in the run."""
    room = max(_ROOM // among, _LEAST_ROOM)
    stopped = trial.stopped
    last = {stopped.side: stopped.sample} if stopped else {}
    head = _side(pair.case, trial.head, last.get("head"), room)
    asked_base = trial.has_base and (trial.base or stopped)
    base = _side(pair.base, trial.base, last.get("base"), room) if pair.base and asked_base else None
    if trial.head and not stopped:
        head = scored_head(head, pair.case, trial.head[0])
        base = scored_base(base, pair, trial.base[0]) if base else None
    result = replace(unsampled_result(pair, None, "", room), status=head.status, head=head, base=base)
    if stopped:
        reason = ON_BASE * (stopped.side == "base") + stopped.problem.message
        result = replace(result, reason=reason, cause=stopped.problem.cause)
    if not comparing:
        return replace(result, blocks=head.status == "failed" and trial.setup.can_block, newly_known=False)
    if any(moves := trial.moves):
        result = replace(result, first_move=moves[0], later_moves=moves[1:], asked=trial.asked)
    if stopped:
        return replace(result, change="undecided")
    if base and not any(moves) and base.scores != head.scores:
        result = replace(result, asked=trial.asked)
    if trial.has_base and not trial.rounds:
        result = replace(result, unpaired=True)
    if trial.need:
        return replace(result, change="unconfirmed")
    if not trial.setup.comparisons and pair.base and not trial.base_problem:
        return replace(result, change=_change_in_one_sample(base, head, loosened), loosened=loosened)

    changes = trial.changes
    found = {change for _, change in changes}
    leading = next((change for change in _BY_IMPORTANCE if change in found), _BY_IMPORTANCE[-1])
    change: Change = leading
    if not trial.has_base:
        change = "added"
    elif loosened and leading in ("still_passing", "fixed"):
        change = "loosened"
    status = _PROVEN_STATUS.get(leading, head.status)
    decisive = [comparison for comparison, each in changes if each == leading != "still_passing"]
    return replace(
        result,
        status=status,
        head=replace(head, status=status),
        change=change,
        reason=f"no usable base: {trial.base_problem.message}" if trial.base_problem else "",
        blocks=trial.regressed and (trial.setup.can_block or _fails_beyond_what_was_accepted(pair, trial, decisive)),
        confirmed=leading in ("regressed", "fixed"),
        evidence=_evidence(pair.case, trial, decisive),
        loosened=loosened,
    )


def _change_in_one_sample(base: SideResult | None, head: SideResult, loosened: Sequence[str]) -> Change:
    passed = (base or head).status == "passed"
    if head.status != "passed":
        return "worse" if passed else "still_failing"
    return "loosened" if loosened else "still_passing" if passed else "better"


def _evidence(case: Case, trial: Trial, decisive: Sequence[Comparison]) -> tuple[Evidence, ...]:
    if not decisive:
        return ()
    labels = {check.identity: check.label for check in case.assertions}
    tallies = {comparison.check: trial.tally(comparison) for comparison in decisive}
    fallen = {each.check for each in decisive if trial.regressed and trial.score_bar(each) is not None}

    def scores(check: str) -> tuple[float, float]:
        before, after = ([sample.score(check) for sample in side] for side in (trial.base, trial.head))
        return fmean(each for each in before if each is not None), fmean(each for each in after if each is not None)

    return tuple(
        Evidence(labels.get(check, check), *tally, scores(check) if check in fallen else None)
        for check, tally in tallies.items()
    )


def _newly_known(pair: Pair) -> bool:
    reason = pair.head.known_failure if pair.head else None
    return reason is not None and reason != (pair.base.known_failure if pair.base else None)


def _fails_beyond_what_was_accepted(pair: Pair, trial: Trial, regressed: Sequence[Comparison]) -> bool:
    """A `known_failure` accepts what was failing when it was written. It cannot hide a second check that breaks.

    Nor can it hide a score that falls further.
    """
    broken = {comparison.against for comparison in regressed if comparison.against}
    if _newly_known(pair) or not trial.base or not broken:
        return False
    fell_further = any(trial.score_bar(comparison) is not None for comparison in regressed)
    return fell_further or all(sample.failed - broken for sample in trial.base)


def _side(case: Case, samples: Sequence[GradedSample], last: GradedSample | None, room: int) -> SideResult:
    """`last` is the sample at which the trial met a problem, if that was on this side."""
    graded = [*samples, last] if last and last.failed else samples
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
        question=both_ends(case.target.question, room),
    )
