"""The two trials of a drift check: one records a case, and one sets today against what was recorded."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from promptci.evaluation.sampling import Look, Trial
from promptci.evaluation.statistics import LEAST_PROOF, most_samples, proof_needed

RECOVERED = 0.75
"""The share of its baseline's passes that a check needs to end an alarm."""

Ask = Callable[[int], Awaitable[Look]]
"""Today's `index`-th look at a case."""


class ThenAndNow(Struct):
    then: Sequence[Look]
    now: Ask

    async def look(self, index: int, with_base: bool) -> tuple[Look | None, Look]:
        return self.then[index] if with_base else None, await self.now(index)


def shuffled(looks: Sequence[Look], rng: random.Random) -> list[Look]:
    """In one fixed order, a lucky first sample would tilt every week's check the same way."""
    return rng.sample(looks, len(looks))


def baseline_depth(checks: int) -> int:
    """As many samples as a comparison of that many checks could ask for."""
    return most_samples(proof_needed(checks))


@dataclass(slots=True, kw_only=True)
class Recording(Trial):
    """Takes `depth` looks at a case that has no baseline, and finds nothing."""

    depth: int

    async def advance(self, proof: float) -> None:
        # All but the first at once, so that a short budget leaves whole cases.
        indexes = range(1, self.depth) if self.head else range(1)
        for _, look in await asyncio.gather(*(self.sides.look(index, False) for index in indexes)):
            if look.problem:
                self.problem, self.failed_look = look.problem, (None, look)
            else:
                self.head.append(look)
        self.decided = len(self.head) == self.depth


@dataclass(slots=True, kw_only=True)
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
        self.decided |= exhausted

    def _weigh_recovery(self) -> None:
        """One lucky sample must not end an alarm, so the burden of proof is turned round."""
        for check in self.head_checks:
            _, now, then = self.tally(check)
            if then and 2 * then > self.depth and now < RECOVERED * then:
                self.findings[check] = "regressed"
            elif not now and not then:
                self.findings[check] = "still_failing"
        self.decided = self.confirmed = True
