"""The two trials of a drift check: one records a case, and one sets today against what was recorded."""

import math
import random
from collections.abc import Sequence

from msgspec.structs import replace

from promptci.evaluation.rule import PROOF, Decision, Tally
from promptci.evaluation.trial import GradedSample, Sampler, Side, Trial, TrialSetup

RECOVERED = 0.75
"""The share of its baseline's passes that a check needs to end an alarm."""
_SPARE_SAMPLES = 14


def baseline_depth(cases: int) -> int:
    """Enough samples to prove, later, that one of that many cases has come to fail half of the time."""
    return math.ceil(math.log2(PROOF * cases)) + _SPARE_SAMPLES


def shuffled(samples: Sequence[GradedSample], rng: random.Random) -> list[GradedSample]:
    """In one fixed order, a lucky first sample would tilt every week's check the same way."""
    return rng.sample(samples, len(samples))


class Recorder:
    """Takes all of a case's samples when the first is wanted, so a short budget or a kill leaves whole cases."""

    def __init__(self, sampler: Sampler, depth: int) -> None:
        self.samples: Sequence[GradedSample] = ()
        self._sampler, self._depth = sampler, depth

    @property
    def is_finished(self) -> bool:
        return bool(self.samples) and not any(sample.problem for sample in self.samples)

    async def sample(self, wanted: Sequence[tuple[Side, int]], afresh: bool = False) -> Sequence[GradedSample]:
        self.samples = self.samples or await self._sampler.sample([("head", at) for at in range(self._depth)])
        return [self.samples[index] for _, index in wanted]

    def mixed_models(self, samples: Sequence[GradedSample]) -> None:
        return None


def recording_trial(setup: TrialSetup, depth: int) -> Trial:
    """Takes `depth` samples of a case that has no baseline, and compares nothing."""
    return Trial(replace(setup, comparisons=(), least_samples=depth))


def watching_trial(setup: TrialSetup, baseline: Sequence[GradedSample], alarmed: bool = False) -> Trial:
    """By the rule of `compare`, unless the last check found that this case had drifted."""
    setup = replace(setup, has_base=True, baseline=baseline)
    return Trial(replace(setup, least_samples=len(baseline), rule=_has_recovered) if alarmed else setup)


def _has_recovered(tally: Tally) -> Decision:
    """One lucky sample must not end an alarm, so it is the recovery that has to be shown."""
    then, depth, now, total = tally
    if 2 * then > depth and now * depth < RECOVERED * then * total:
        return "regressed"
    return "still_passing" if now or then else "still_failing"
