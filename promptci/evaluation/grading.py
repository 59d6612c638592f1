"""Get a case's answers and grade them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack

from msgspec import Struct

from promptci.calls.caller import Caller
from promptci.core.case import Assertion, Attempt, Calls, Case
from promptci.core.errors import Unanswered
from promptci.core.record import Answer, CheckResult, Status
from promptci.core.request import Request
from promptci.core.sample import Sample, Usage
from promptci.evaluation.pairing import Pair
from promptci.evaluation.sampling import LASTING, Look

_NONE_FAILED: frozenset[str] = frozenset()
_UNASKED = Sample(text="", usage=Usage(), usd=0.0)

Excuse = Callable[[Assertion, Unanswered], bool]
"""Whether a look can do without this check's grade."""


async def take_look(case: Case, index: int, calls: Calls, excuse: Excuse | None = None) -> Look:
    if not case.needs_answer:
        unread = [check for check in case.assertions if not check.reads_answer]
        return await grade(unread, Attempt(case, _UNASKED, index, calls))
    if case.samples == 1:
        return await _answer(case, index, calls, excuse)
    first = index * case.samples
    looks = await asyncio.gather(*(_answer(case, first + offset, calls, excuse) for offset in range(case.samples)))
    answers = tuple(answer for look in looks for answer in look.answers)
    problem = next((look.problem for look in looks if look.problem), None)
    ungraded = tuple(entry for look in looks for entry in look.ungraded)
    allowed = case.samples - case.min_pass
    if sum(bool(look.failed) for look in looks) <= allowed:
        return Look(_NONE_FAILED, answers, problem, ungraded)
    failures = Counter(check for look in looks for check in look.failed)
    # A vote can be lost with no one check failing often enough. Then all that failed share the blame.
    blamed = [check for check, count in failures.items() if count > allowed] or failures
    return Look(frozenset(blamed), answers, problem, ungraded)


async def _answer(case: Case, index: int, calls: Calls, excuse: Excuse | None) -> Look:
    try:
        sample = await case.target.answer(calls, index)
    except Unanswered as problem:
        return Look(_NONE_FAILED, problem=problem.with_traceback(None))
    return await grade(case.assertions, Attempt(case, sample, index, calls), excuse)


async def grade(assertions: Iterable[Assertion], attempt: Attempt, excuse: Excuse | None = None) -> Look:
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
            result = CheckResult(assertion.label, "skipped" if error.skipped else "error", found=error.message)
        if result.status == "failed":
            failed.append(assertion.identity)
        results.append(result)
    status: Status = "failed" if failed else "passed" if problem is None else "skipped" if problem.skipped else "error"
    answer = Answer(attempt.sample, "error" if ungraded and status == "passed" else status, tuple(results))
    return Look(frozenset(failed) or _NONE_FAILED, (answer,), problem, tuple(ungraded))


class StoredOnly(Struct):
    """Answers that cost nothing."""

    caller: Caller

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.caller.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        if sample := self.caller.stored(request, index):
            return sample
        raise Unanswered("not_cached", "unchanged, so not called")


class Renewed(Struct):
    """Answers asked again, each once."""

    caller: Caller
    seen: set[tuple[str, int]] = set()

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.caller.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        is_new = (request.digest, index) not in self.seen
        self.seen.add((request.digest, index))
        return await self.caller.sample(request, index, afresh=is_new)


class LiveSides(Struct):
    """Both sides of a pair, asked now."""

    pair: Pair
    caller: Caller

    async def look(self, index: int, with_base: bool) -> tuple[Look | None, Look]:
        base, head = self.pair.base, self.pair.case
        if base is None or not with_base:
            return None, await take_look(head, index, self.caller)
        looks = await self._both(base, head, index)
        if (base.model == head.model and _mixed_versions(looks, head)) or _timed_apart(looks, head):
            renewed = Renewed(self.caller)
            for case, look in zip((base, head), looks, strict=True):
                await _refresh(case, index, look, renewed)
            looks = await self._both(base, head, index)
            if base.model == head.model and (mixed := _mixed_versions(looks, head)):
                return looks[0], Look(_NONE_FAILED, looks[1].answers, Unanswered("transient", mixed))
        return looks

    async def _both(self, base: Case, head: Case, index: int) -> tuple[Look, Look]:
        before, after = await asyncio.gather(
            take_look(base, index, self.caller, self._excuse), take_look(head, index, self.caller)
        )
        return before, after

    def _excuse(self, check: Assertion, error: Unanswered) -> bool:
        """A broken scorer or judge on base must not hold up the change that replaces it."""
        return error.cause in LASTING or (not error.skipped and check in self.pair.replaced_checks())


def _timed_apart(looks: tuple[Look, Look], case: Case) -> bool:
    """Whether the head is slower than a base that was timed on another day, when the provider may have been quicker."""
    base, head = looks
    if not head.failed or not any(
        check.timed and check.identity in head.failed - base.failed for check in case.assertions
    ):
        return False
    return len({answer.sample.cached for look in looks for answer in look.answers}) > 1


async def _refresh(case: Case, index: int, look: Look, renewed: Renewed) -> None:
    """Replace cached answers that may be out of date."""
    for offset, answer in enumerate(look.answers):
        if answer.sample.cached or answer.sample.exchanges:
            try:
                await case.target.answer(renewed, index * case.samples + offset)
            except Unanswered:
                return


def _mixed_versions(looks: Iterable[Look], case: Case) -> str | None:
    """Says so if one id was served by several models. A program may use several ids."""
    served: dict[str, set[str]] = defaultdict(set)
    for look in looks:
        for answer in look.answers:
            served[case.model_id].add(answer.sample.served_model)
            for call in answer.sample.exchanges or ():
                served[call.model].add(call.served_model)
    for model, versions in served.items():
        if len(known := sorted(versions - {""})) > 1:
            return f"{model} was served by different models ({', '.join(known)}); pin one"
    return None
