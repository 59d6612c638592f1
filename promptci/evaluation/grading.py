"""Get a case's answers and grade them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import AsyncExitStack

from msgspec import Struct

from promptci.calls.caller import Caller
from promptci.case import Assertion, Attempt, Calls, Case
from promptci.errors import Unanswered
from promptci.evaluation.pairing import Pair
from promptci.evaluation.sampling import Look
from promptci.record import Answer, CheckResult, Status
from promptci.request import Request
from promptci.sample import Sample, Usage

_NONE_FAILED: frozenset[str] = frozenset()
_UNASKED = Sample(text="", usage=Usage(), usd=0.0)


async def take_look(case: Case, index: int, calls: Calls) -> Look:
    if not case.needs_answer:
        unread = [check for check in case.assertions if not check.reads_answer]
        return await grade(unread, Attempt(case, _UNASKED, index, calls))
    if case.samples == 1:
        return await _answer(case, index, calls)
    first = index * case.samples
    looks = await asyncio.gather(*(_answer(case, first + offset, calls) for offset in range(case.samples)))
    answers = tuple(answer for look in looks for answer in look.answers)
    problem = next((look.problem for look in looks if look.problem), None)
    allowed = case.samples - case.min_pass
    if sum(bool(look.failed) for look in looks) <= allowed:
        return Look(_NONE_FAILED, answers, problem)
    failures = Counter(check for look in looks for check in look.failed)
    # A vote can be lost with no one check failing often enough. Then all that failed share the blame.
    return Look(
        frozenset([check for check, count in failures.items() if count > allowed] or failures), answers, problem
    )


async def _answer(case: Case, index: int, calls: Calls) -> Look:
    try:
        sample = await case.target.answer(calls, index)
    except Unanswered as problem:
        return Look(_NONE_FAILED, problem=problem.with_traceback(None))
    return await grade(case.assertions, Attempt(case, sample, index, calls))


async def grade(assertions: Iterable[Assertion], attempt: Attempt) -> Look:
    """Every check is tried, whatever the others say."""
    results, failed, problem = [], [], None
    for assertion in assertions:
        try:
            result = await assertion.grade(attempt)
        except Unanswered as error:
            problem = problem or Unanswered(error.cause, error.message)
            result = CheckResult(assertion.label, "skipped" if error.skipped else "error", found=error.message)
        if result.status == "failed":
            failed.append(assertion.identity)
        results.append(result)
    status: Status = "failed" if failed else "passed" if problem is None else "skipped" if problem.skipped else "error"
    return Look(frozenset(failed) or _NONE_FAILED, (Answer(attempt.sample, status, tuple(results)),), problem)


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
        if base.model == head.model and _mixed_versions(looks, head):
            renewed = Renewed(self.caller)
            for case, look in zip((base, head), looks, strict=True):
                await _refresh(case, index, look, renewed)
            looks = await self._both(base, head, index)
            if mixed := _mixed_versions(looks, head):
                return looks[0], Look(_NONE_FAILED, looks[1].answers, Unanswered("transient", mixed))
        return looks

    async def _both(self, base: Case, head: Case, index: int) -> tuple[Look, Look]:
        return tuple(await asyncio.gather(take_look(base, index, self.caller), take_look(head, index, self.caller)))  # type: ignore[return-value]


async def _refresh(case: Case, index: int, look: Look, renewed: Renewed) -> None:
    """Replace cached answers that an earlier version of the model may have given."""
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
