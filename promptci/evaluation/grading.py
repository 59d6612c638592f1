"""Get a case's answers and grade them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable

from promptci.core.case import Assertion, Attempt, Calls, Case
from promptci.core.errors import Unanswered
from promptci.core.record import Answer, Grade, Status
from promptci.core.sample import Sample, Usage
from promptci.evaluation.trial import GradedSample

_NONE_FAILED: frozenset[str] = frozenset()
_UNASKED = Sample(text="", usage=Usage(), usd=0.0)

Excuse = Callable[[Assertion, Unanswered], bool]
"""Whether a sample can do without this check's grade."""


async def graded_sample(case: Case, index: int, calls: Calls, excuse: Excuse | None = None) -> GradedSample:
    if not case.needs_answer:
        unread = [check for check in case.assertions if not check.reads_answer]
        return await grade(unread, Attempt(case, _UNASKED, index, calls))
    if case.samples == 1:
        return await _answer(case, index, calls, excuse)
    first = index * case.samples
    samples = await asyncio.gather(*(_answer(case, first + offset, calls, excuse) for offset in range(case.samples)))
    answers = tuple(answer for sample in samples for answer in sample.answers)
    problem = next((sample.problem for sample in samples if sample.problem), None)
    ungraded = tuple(entry for sample in samples for entry in sample.ungraded)
    allowed = case.samples - case.min_pass
    if sum(bool(sample.failed) for sample in samples) <= allowed:
        return GradedSample(_NONE_FAILED, answers, problem, ungraded)
    failures = Counter(check for sample in samples for check in sample.failed)
    # A vote can be lost with no one check failing often enough. Then all that failed share the blame.
    blamed = [check for check, count in failures.items() if count > allowed] or failures
    return GradedSample(frozenset(blamed), answers, problem, ungraded)


async def _answer(case: Case, index: int, calls: Calls, excuse: Excuse | None) -> GradedSample:
    try:
        sample = await case.target.answer(calls, index)
    except Unanswered as problem:
        return GradedSample(_NONE_FAILED, problem=problem.with_traceback(None))
    return await grade(case.assertions, Attempt(case, sample, index, calls), excuse)


async def grade(assertions: Iterable[Assertion], attempt: Attempt, excuse: Excuse | None = None) -> GradedSample:
    """Every check is tried, whatever the others say."""
    results, failed, ungraded, problem = [], [], [], None
    for assertion in assertions:
        try:
            result = await assertion.grade(attempt)
        except Unanswered as error:
            bare = Unanswered(error.cause, error.message)
            if excuse and excuse(assertion, bare):
                ungraded.append((assertion.identity, bare))
            else:
                problem = problem or bare
            result = Grade(
                assertion.label, "skipped" if error.skipped else "error", found=error.message, id=assertion.identity
            )
        if result.status == "failed":
            failed.append(assertion.identity)
        results.append(result)
    status: Status = "failed" if failed else "passed" if problem is None else "skipped" if problem.skipped else "error"
    answer = Answer(attempt.sample, "error" if ungraded and status == "passed" else status, tuple(results))
    return GradedSample(frozenset(failed) or _NONE_FAILED, (answer,), problem, tuple(ungraded))
