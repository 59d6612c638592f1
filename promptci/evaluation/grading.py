"""Get a case's answers and grade them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Assertion, Attempt, Calls, Case
from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, EXPECTED_AN_ANSWER, Answer, Grade, Status
from promptci.core.sample import Sample, Usage
from promptci.evaluation.trial import GradedSample

_NONE: frozenset[str] = frozenset()
_NO_ANSWER = Sample(text="", usage=Usage(), usd=0.0)
_JUDGE_TRIES = 3


class Grading(Struct, frozen=True):
    """How one side of a pair is graded."""

    case: Case
    rejection_fails: bool = False
    """Whether a request that is rejected, or a program that crashes, counts as a failed sample and not as an error."""
    excused: Callable[[Assertion, Unanswered], bool] | None = None
    """Whether a sample can do without this check's grade."""
    as_head: Sequence[Assertion] = ()
    """Further checks, whose grades are kept apart from the side's own."""


async def graded_sample(grading: Grading, index: int, calls: Calls) -> GradedSample:
    case = grading.case
    if not case.needs_answer:
        unread = [check for check in case.assertions if not check.reads_answer]
        return await grade(unread, Attempt(case, _NO_ANSWER, index, calls))
    if case.samples == 1:
        return await _graded_answer(grading, index, calls)
    indexes = range(index * case.samples, (index + 1) * case.samples)
    return _vote(await asyncio.gather(*(_graded_answer(grading, each, calls) for each in indexes)), case.min_pass)


def _vote(samples: Sequence[GradedSample], min_pass: int) -> GradedSample:
    allowed = len(samples) - min_pass

    def lost(failed: list[frozenset[str]]) -> frozenset[str]:
        if sum(map(bool, failed)) <= allowed:
            return _NONE
        counts = Counter(check for checks in failed for check in checks)
        # A vote can be lost with no one check failing often enough. Then all that failed share the blame.
        return frozenset([check for check, count in counts.items() if count > allowed] or counts)

    return GradedSample(
        failed=lost([sample.failed for sample in samples]),
        answers=tuple(answer for sample in samples for answer in sample.answers),
        problem=next((sample.problem for sample in samples if sample.problem), None),
        ungraded=_NONE.union(*(sample.ungraded for sample in samples)),
        rejection=samples[0].rejection if all(sample.rejection for sample in samples) else None,
        failed_as_head=lost([sample.failed_as_head for sample in samples]),
        other_grades=tuple(grade for sample in samples for grade in sample.other_grades),
    )


async def _graded_answer(grading: Grading, index: int, calls: Calls) -> GradedSample:
    case = grading.case
    try:
        attempt = Attempt(case, await case.target.answer(calls, index), index, calls)
    except Unanswered as error:
        problem = error.with_traceback(None)
        if problem.cause != "rejected" or not grading.rejection_fails:
            return GradedSample(_NONE, problem=problem)
        failure = Grade(COMPLETE_ANSWER, "failed", EXPECTED_AN_ANSWER, problem.message, id=COMPLETE_ANSWER)
        return GradedSample(
            frozenset([COMPLETE_ANSWER]), (Answer(_NO_ANSWER, "failed", (failure,)),), rejection=problem
        )
    own = await grade(case.assertions, attempt, grading.excused)
    if not grading.as_head:
        return own
    other = await grade(grading.as_head, attempt, lambda _, error: not error.skipped)
    return replace(
        own,
        problem=own.problem or other.problem,
        ungraded=own.ungraded | other.ungraded,
        failed_as_head=other.failed,
        other_grades=other.answers[0].checks,
    )


async def grade(
    assertions: Iterable[Assertion], attempt: Attempt, excused: Callable[[Assertion, Unanswered], bool] | None = None
) -> GradedSample:
    """Every check is tried, whatever the others say."""
    grades, failed, ungraded, problem = [], [], [], None
    for check in assertions:
        try:
            result = await (_with_retries(check, attempt) if check.side_calls else check.grade(attempt))
        except Unanswered as error:
            ungraded.append(check.identity)
            if not (excused and excused(check, error)):
                problem = problem or Unanswered(error.cause, error.message)
            result = Grade(check.label, "skipped" if error.skipped else "error", found=error.message, id=check.identity)
        if result.status == "failed":
            failed.append(check.identity)
        grades.append(result)
    status: Status = (
        "failed" if failed else "skipped" if problem and problem.skipped else "error" if ungraded else "passed"
    )
    answer = Answer(attempt.sample, status, tuple(grades))
    return GradedSample(frozenset(failed) or _NONE, (answer,), problem, frozenset(ungraded) or _NONE)


async def _with_retries(check: Assertion, attempt: Attempt) -> Grade:
    """A provider now and then rejects a judge's request that it takes the next time."""
    for _ in range(_JUDGE_TRIES - 1):
        try:
            return await check.grade(attempt)
        except Unanswered as error:
            if error.cause != "rejected":
                raise
    return await check.grade(attempt)
