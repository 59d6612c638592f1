"""The two trials of a drift check: one records a case, and one sets today against what was recorded."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from promptci.evaluation.statistics import LEAST_PROOF, SHORT_PROOF, most_samples, proof_needed
from promptci.evaluation.trial import Decided, GradedSample, Stopped, Trial

RECOVERED = 0.75
"""The share of its baseline's passes that a check needs to end an alarm."""

Ask = Callable[[int], Awaitable[GradedSample]]
"""Today's `index`-th sample of a case."""


class ThenAndNow(Struct):
    then: Sequence[GradedSample]
    now: Ask

    async def sample(self, index: int, with_base: bool) -> tuple[GradedSample | None, GradedSample]:
        return self.then[index] if with_base else None, await self.now(index)

    async def renew_base(self) -> None:
        """A baseline is old on purpose."""


def shuffled(samples: Sequence[GradedSample], rng: random.Random) -> list[GradedSample]:
    """In one fixed order, a lucky first sample would tilt every week's check the same way."""
    return rng.sample(samples, len(samples))


def baseline_depth(checks: int) -> int:
    """As many samples as a comparison of that many checks could ask for."""
    return most_samples(proof_needed(checks))


@dataclass(slots=True, kw_only=True, eq=False)
class Recording(Trial):
    """Takes `depth` samples of a case that has no baseline, and finds nothing."""

    depth: int

    async def advance(self, proof: float) -> None:
        # All but the first at once, so that a short budget leaves whole cases.
        indexes = range(1, self.depth) if self.head else range(1)
        for _, sample in await asyncio.gather(*(self.setup.sampler.sample(index, False) for index in indexes)):
            if sample.problem:
                self.ending = Stopped(sample.problem, head=sample)
            else:
                self.head.append(sample)
        if len(self.head) == self.depth:
            self.ending = Decided(confirmed=False)


@dataclass(slots=True, kw_only=True, eq=False)
class Watching(Trial):
    """The rule of `compare`, with a base side that ends after `depth` samples."""

    depth: int
    alarmed: bool = False
    """Whether the last check found this case drifted."""

    def weigh(self, proof: float) -> None:
        exhausted = len(self.head) == self.depth
        if self.alarmed:
            if exhausted:
                self._weigh_recovery()
            return
        # A suite that has grown asks for more proof than its older entries can give.
        while proof > LEAST_PROOF and most_samples(proof) > self.depth:
            proof /= 2
        Trial.weigh(self, proof)
        if exhausted:
            self.ending = Decided(confirmed=proof > SHORT_PROOF)

    def _weigh_recovery(self) -> None:
        """One lucky sample must not end an alarm, so the burden of proof is turned round."""
        for check in self.setup.head_checks:
            _, now, then = self.tally(check)
            if then and 2 * then > self.depth and now < RECOVERED * then:
                self.changes[check] = "regressed"
            elif not now and not then:
                self.changes[check] = "still_failing"
        self.ending = Decided(confirmed=True)
