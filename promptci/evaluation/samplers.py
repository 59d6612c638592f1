"""Where a trial's samples come from: the models and programs of today."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack

from msgspec import Struct
from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.calls.lease import counted_under
from promptci.core.amount import Amount
from promptci.core.case import Assertion, Case
from promptci.core.errors import Unanswered
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.evaluation.comparisons import head_checks_for_base
from promptci.evaluation.forecast import least_room, worst_case
from promptci.evaluation.grading import Grading, graded_sample
from promptci.evaluation.pairing import Pair
from promptci.evaluation.trial import THIS_RUN, GradedSample, Side

_ONLY_THIS_RUN = frozenset([THIS_RUN])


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


class _Dated(Struct):
    """The calls of one sample. It notes which runs paid for them."""

    caller: Caller
    afresh: bool
    runs: set[str] = set()

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.caller.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        try:
            sample = await self.caller.sample(request, index, afresh=self.afresh)
        except Unanswered:
            self.runs.add(THIS_RUN)  # A rejection is today's, and may be due to a filter that an old answer never met.
            raise
        earlier = self.caller.earlier_run(request, index) if sample.cached else None
        self.runs.add(THIS_RUN if earlier is None else earlier)
        return sample


class LiveSampler(Struct):
    """The sides of a pair, asked now."""

    caller: Caller
    head: Grading
    base: Grading | None = None

    async def sample(self, wanted: Sequence[tuple[Side, int]], afresh: bool = False) -> Sequence[GradedSample]:
        asked = [(self.base if self.base and side == "base" else self.head, index) for side, index in wanted]
        cases = [_with_all_checks(grading) for grading, _ in asked if grading.case.needs_answer]
        open_ended = any(case.target.open_ended for case in cases)
        worst = worst_case(cases, self.caller.prices)
        async with self.caller.admission.admit(worst, open_ended=open_ended):
            if len(asked) == 1:
                return [await self._one(*asked[0], afresh)]
            if self.base and not self._fits(worst) and not self._fits(self._least_room(asked, afresh)):
                problem = Unanswered("budget", "the budget is spent: too little is left for this case at its worst")
                return [GradedSample(frozenset(), problem=problem)] * len(asked)
            return await asyncio.gather(*(self._one(*each, afresh) for each in asked))

    def _fits(self, amount: Amount) -> bool:
        return self.caller.budget.affords(counted_under(self.caller.budget.limit, amount))

    def _least_room(self, asked: Sequence[tuple[Grading, int]], afresh: bool) -> Amount:
        """One side alone would be paid for in vain."""
        unpaid = {
            (request.digest, at): request
            for grading, index in asked
            for request in grading.case.target.requests
            for at in range(index * grading.case.samples, (index + 1) * grading.case.samples)
            if afresh or not self.caller.stored(request, at)
        }
        return least_room(list(unpaid.values()), self.caller.prices)

    async def _one(self, grading: Grading, index: int, afresh: bool) -> GradedSample:
        if self.base is None:
            return await graded_sample(grading, index, self.caller)
        calls = _Dated(self.caller, afresh)
        sample = await graded_sample(grading, index, calls)
        return replace(sample, runs=_ONLY_THIS_RUN if calls.runs <= _ONLY_THIS_RUN else frozenset(calls.runs))

    def mixed_models(self, samples: Sequence[GradedSample]) -> str | None:
        """A program may use several ids, so each is looked at on its own."""
        case = self.head.case
        if self.base is None or self.base.case.model != case.model:
            return None
        served: dict[str, set[str]] = defaultdict(set)
        for answer in (answer for sample in samples for answer in sample.answers):
            served[case.model_id].add(answer.sample.served_model)
            for call in answer.sample.exchanges or ():
                served[call.model].add(call.served_model)
        for model, versions in served.items():
            if len(known := sorted(versions - {""})) > 1:
                return f"{model} was served by different models ({', '.join(known)}); pin one"
        return None


def pair_sampler(pair: Pair, caller: Caller) -> LiveSampler:
    def excused(check: Assertion, error: Unanswered) -> bool:
        """A broken scorer or judge on base must not hold up the change that replaces it."""
        return error.lasting or (not error.skipped and check in pair.replaced_checks())

    base = Grading(pair.base, True, excused, head_checks_for_base(pair)) if pair.base else None
    return LiveSampler(caller, Grading(pair.case, rejection_fails=pair.case.gate != "none"), base)


def _with_all_checks(grading: Grading) -> Case:
    case = grading.case
    return replace(case, assertions=(*case.assertions, *grading.as_head)) if grading.as_head else case
