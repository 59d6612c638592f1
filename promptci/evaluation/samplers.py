"""Where a trial's samples come from when both sides are commits."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from msgspec import Struct

from promptci.calls.caller import Caller
from promptci.core.case import Assertion, Case
from promptci.core.errors import Unanswered
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.evaluation.forecast import worst_case
from promptci.evaluation.grading import graded_sample
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import sampled_sides
from promptci.evaluation.trial import GradedSample


def admitted(pair: Pair, caller: Caller) -> AbstractAsyncContextManager[None]:
    """Waits until the budget can cover one more sample of each side."""
    sides = sampled_sides(pair)
    open_ended = any(case.target.open_ended for case in sides)
    return caller.admission.admit(worst_case(sides, caller.prices), open_ended=open_ended)


class StoredOnly(Struct):
    """Gives only the answers that are cached, so it costs nothing."""

    caller: Caller

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.caller.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        if sample := self.caller.stored(request, index):
            return sample
        raise Unanswered("not_cached", "unchanged, so not called")


class Renewed(Struct):
    """Asks again in place of the cache. Cases that send the same request share the one new answer."""

    caller: Caller
    seen: set[tuple[str, int]] = set()

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.caller.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        is_new = (request.digest, index) not in self.seen
        self.seen.add((request.digest, index))
        return await self.caller.sample(request, index, afresh=is_new)


class LiveSampler(Struct):
    """Both sides of a pair, asked now."""

    pair: Pair
    caller: Caller
    renewed: Renewed

    async def sample(self, index: int, with_base: bool) -> tuple[GradedSample | None, GradedSample]:
        base, head = self.pair.base, self.pair.case
        async with admitted(self.pair, self.caller):
            if base is None or not with_base:
                return None, await graded_sample(head, index, self.caller)
            samples = await self._both(base, head, index)
            if (base.model == head.model and _mixed_versions(samples, head)) or _timed_apart(samples, head):
                renewed = Renewed(self.caller)
                for case, sample in zip((base, head), samples, strict=True):
                    await _refresh(case, index, sample, renewed)
                samples = await self._both(base, head, index)
                if base.model == head.model and (mixed := _mixed_versions(samples, head)):
                    return samples[0], GradedSample(frozenset(), samples[1].answers, Unanswered("transient", mixed))
            return samples

    async def renew_base(self) -> Unanswered | None:
        assert self.pair.base is not None
        async with admitted(self.pair, self.caller):
            return (await graded_sample(self.pair.base, 0, self.renewed)).problem

    async def _both(self, base: Case, head: Case, index: int) -> tuple[GradedSample, GradedSample]:
        before, after = await asyncio.gather(
            graded_sample(base, index, self.caller, self._excuse), graded_sample(head, index, self.caller)
        )
        return before, after

    def _excuse(self, check: Assertion, error: Unanswered) -> bool:
        """A broken scorer or judge on base must not hold up the change that replaces it."""
        return error.lasting or (not error.skipped and check in self.pair.replaced_checks())


def _timed_apart(samples: tuple[GradedSample, GradedSample], case: Case) -> bool:
    """Whether the head is slower than a base that was timed on another day, when the provider may have been quicker."""
    base, head = samples
    if not head.failed or not any(
        check.timed and check.identity in head.failed - base.failed for check in case.assertions
    ):
        return False
    return len({answer.sample.cached for sample in samples for answer in sample.answers}) > 1


async def _refresh(case: Case, index: int, sample: GradedSample, renewed: Renewed) -> None:
    """Replace cached answers that may be out of date."""
    for offset, answer in enumerate(sample.answers):
        if answer.sample.cached or answer.sample.exchanges:
            try:
                await case.target.answer(renewed, index * case.samples + offset)
            except Unanswered:
                return


def _mixed_versions(samples: Iterable[GradedSample], case: Case) -> str | None:
    """Says so if one id was served by several models. A program may use several ids."""
    served: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        for answer in sample.answers:
            served[case.model_id].add(answer.sample.served_model)
            for call in answer.sample.exchanges or ():
                served[call.model].add(call.served_model)
    for model, versions in served.items():
        if len(known := sorted(versions - {""})) > 1:
            return f"{model} was served by different models ({', '.join(known)}); pin one"
    return None
