"""How often is a verdict wrong? A seeded simulation that drives promptci's own sampling code.

python -m benchmarks.verdicts [PULL_REQUESTS]
"""

import asyncio
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER
from promptci.evaluation.comparisons import GETS_AN_ANSWER, Comparison
from promptci.evaluation.flips import Moves, broad_drop
from promptci.evaluation.rule import PROOF, visible_drop
from promptci.evaluation.sampling import Sampling
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup

PASSED = GradedSample(frozenset())
REJECTED = GradedSample(frozenset([COMPLETE_ANSWER]), rejection=Unanswered("rejected", ""))

Rates = list[float]
Edit = Callable[[Rates, random.Random], tuple[Rates, Rates]]
"""From a suite's pass rates to the base's and the head's."""


class Mix(NamedTuple):
    """The shares of the cases that are shaky and that fail. The rest are solid."""

    shaky: float = 0.15
    failing: float = 0.05
    suites: int = 1
    checks: int = 1
    """A case's rate is shared out between its checks, which fail independently."""
    errors: float = 0.0
    """The share of calls that the provider rejects."""

    def rates(self, cases: int, rng: random.Random) -> Rates:
        shaky, failing = round(cases * self.shaky), round(cases * self.failing)
        rates = [0.99] * (cases - shaky - failing) + [rng.uniform(0.5, 0.95) for _ in range(shaky)] + [0.02] * failing
        return rng.sample(rates, cases)


REFERENCE, NOISY = Mix(), Mix(0.5, 0.1)


def harmless(rates: Rates, rng: random.Random) -> tuple[Rates, Rates]:
    return rates, rates


def one_case(before: float, after: float) -> Edit:
    def edit(rates: Rates, rng: random.Random) -> tuple[Rates, Rates]:
        at = rng.choice([position for position, rate in enumerate(rates) if rate == 0.99])
        return [*rates[:at], before, *rates[at + 1 :]], [*rates[:at], after, *rates[at + 1 :]]

    return edit


def all_rates_times(factor: float) -> Edit:
    return lambda rates, rng: (rates, [rate * factor for rate in rates])


EDITS = {
    "harmless": harmless,
    "one case, 0.99 to 0.02": one_case(0.99, 0.02),
    "one case, 0.99 to 0.3": one_case(0.99, 0.3),
    "one case, 0.99 to 0.5": one_case(0.99, 0.5),
    "one case, 0.9 to 0.1, as under a noisy judge": one_case(0.9, 0.1),
    "one case, 0.7 to 0": one_case(0.7, 0),
    "all rates × 0.8": all_rates_times(0.8),
    "all rates × 0.9": all_rates_times(0.9),
}


@dataclass(slots=True)
class Coins:
    """A case whose sides pass at fixed rates."""

    base: float
    head: float
    mix: Mix
    rng: random.Random
    calls: int = 0

    async def sample(self, wanted, afresh=False) -> list[GradedSample]:
        self.calls += len(wanted)
        return [self.toss(self.base if side == "base" else self.head) for side, _ in wanted]

    def toss(self, rate: float) -> GradedSample:
        draw, mix = self.rng.random, self.mix
        if mix.errors and draw() < mix.errors:
            return REJECTED
        failed = [str(check) for check in range(mix.checks) if draw() >= rate ** (1 / mix.checks)]
        return GradedSample(frozenset(failed)) if failed else PASSED

    def mixed_models(self, samples) -> None:
        return None


def setups(base: Rates, head: Rates, mix: Mix, rng: random.Random) -> list[TrialSetup]:
    comparisons = [GETS_AN_ANSWER, *(Comparison(str(check), str(check)) for check in range(mix.checks))]
    return [
        TrialSetup(
            sampler=Coins(before, after, mix, rng),
            comparisons=comparisons,
            proof=PROOF * len(base),
            has_base=True,
            suite=str(position % mix.suites),
        )
        for position, (before, after) in enumerate(zip(base, head, strict=True))
    ]


async def is_red(trials: list[Trial]) -> bool:
    """Anything but green."""
    await Sampling(trials).run()
    if any(trial.regressed or trial.stopped for trial in trials):
        return True
    return broad_drop(((trial.setup.suite, ""), Moves(trial.moves)) for trial in trials) is not None


def simulate(edit: Edit, pull_requests: int, cases: int = 100, mix: Mix = REFERENCE) -> tuple[float, float]:
    """The share of pull requests that are red, and their mean calls as a multiple of one sample a side."""
    rng, reds, calls = random.Random(2027), 0, 0

    async def run() -> None:
        nonlocal reds, calls
        for _ in range(pull_requests):
            trials = list(map(Trial, setups(*edit(mix.rates(cases, rng), rng), mix, rng)))
            reds += await is_red(trials)
            calls += sum(trial.setup.sampler.calls for trial in trials)

    asyncio.run(run())
    return reds / pull_requests, calls / pull_requests / (2 * cases)


def main(pull_requests: int) -> None:
    print("| Change | Red, 20 cases | Red, 100 cases | Calls, 20 | Calls, 100 |\n|---|--:|--:|--:|--:|")
    for name, edit in EDITS.items():
        (small, few), (large, many) = (simulate(edit, pull_requests, cases) for cases in (20, 100))
        print(f"| {name} | {small:.1%} | {large:.1%} | {few:.2f}× | {many:.2f}× |", flush=True)

    print("\n| Suite | Harmless: red | Calls, harmless | One case, 0.99 to 0.02: red |\n|---|--:|--:|--:|")
    for name, cases, mix in [
        ("5 cases", 5, REFERENCE),
        ("1,000 cases", 1000, REFERENCE),
        ("noisy, 20 cases", 20, NOISY),
        ("noisy, 100 cases", 100, NOISY),
        ("100 cases in ten suites", 100, Mix(suites=10)),
        ("100 cases with five checks each", 100, Mix(checks=5)),
        ("100 cases, 1% of calls rejected", 100, Mix(errors=0.01)),
    ]:
        runs = pull_requests // (4 if cases > 100 else 1)
        (false, calls), (broken, _) = (
            simulate(harmless, runs, cases, mix),
            simulate(one_case(0.99, 0.02), runs // 4, cases, mix),
        )
        print(f"| {name} | {false:.2%} | {calls:.2f}× | {broken:.1%} |", flush=True)

    print("\n| Cases | The fall that a green report names | Red at that fall |\n|--:|--:|--:|")
    for cases in (10, 20, 100, 1000):
        drop = visible_drop(cases, flip_rate=0.075)
        red, _ = simulate(all_rates_times(1 - drop / 0.9), pull_requests // 10, cases)
        print(f"| {cases:,} | {drop * 100:.0f} points | {red:.0%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
