"""How often is a verdict wrong? A seeded simulation that drives promptci's own sampling code.

python -m benchmarks.verdicts [PULL_REQUESTS]
"""

import asyncio
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from promptci.evaluation.sampling import broad_drop, sample_until_decided
from promptci.evaluation.statistics import proof_needed
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup

CHECK = "check"
PASSED, FAILED = GradedSample(frozenset()), GradedSample(frozenset([CHECK]))

Rates = list[float]
Edit = Callable[[Rates], Rates]


class Mix(NamedTuple):
    """The shares of a suite's cases that are shaky and that fail. The rest are solid."""

    shaky: float
    failing: float

    def rates(self, cases: int, rng: random.Random) -> Rates:
        """Solid cases come first."""
        shaky, failing = round(cases * self.shaky), round(cases * self.failing)
        return [0.99] * (cases - shaky - failing) + [rng.uniform(0.5, 0.95) for _ in range(shaky)] + [0.02] * failing


REFERENCE = Mix(shaky=0.15, failing=0.05)
MIXES = {"reference": REFERENCE, "steady": Mix(0.02, 0.0), "noisy": Mix(0.5, 0.1)}


def harmless(rates: Rates) -> Rates:
    return rates


def one_case_drops(to: float) -> Edit:
    return lambda rates: [to, *rates[1:]]


def all_rates_times(factor: float) -> Edit:
    return lambda rates: [rate * factor for rate in rates]


@dataclass(slots=True)
class Coins:
    """A case whose sides pass at fixed rates."""

    base: float
    head: float
    rng: random.Random

    async def sample(self, index: int, with_base: bool) -> tuple[GradedSample, GradedSample]:
        draw = self.rng.random
        return (PASSED if draw() < self.base else FAILED), (PASSED if draw() < self.head else FAILED)


async def promptci_rule(base: Rates, head: Rates, rng: random.Random) -> tuple[bool, float]:
    """Whether the pull request is red, and its calls as a multiple of one sample a side."""
    trials = [
        Trial(TrialSetup(sampler=Coins(before, after, rng), head_checks=[CHECK], base_checks=[CHECK]))
        for before, after in zip(base, head, strict=True)
    ]
    await sample_until_decided(trials, proof_needed(len(trials)))
    red = any(trial.regressed for trial in trials) or broad_drop(trials) is not None
    return red, sum(len(trial.head) for trial in trials) / len(trials)


def voting_rule(samples: int):
    async def rule(base: Rates, head: Rates, rng: random.Random) -> tuple[bool, float]:
        def passes(rate: float) -> bool:
            return 2 * sum(rng.random() < rate for _ in range(samples)) > samples

        return any(passes(before) and not passes(after) for before, after in zip(base, head, strict=True)), samples

    return rule


RULES = {"promptci": promptci_rule, "one sample": voting_rule(1), "two of three": voting_rule(3)}


def simulate(edit: Edit, pull_requests: int, cases=100, mix=REFERENCE, rule=promptci_rule) -> tuple[float, float]:
    """The share of pull requests that are red, and their mean calls."""

    async def run() -> list[tuple[bool, float]]:
        rng = random.Random(2027)
        suites = (mix.rates(cases, rng) for _ in range(pull_requests))
        return [await rule(rates, edit(rates), rng) for rates in suites]

    reds, calls = zip(*asyncio.run(run()), strict=True)
    return sum(reds) / pull_requests, sum(calls) / pull_requests


def main(pull_requests: int) -> None:
    print("| Suite | Rule | Harmless: red | One case breaks: red | All rates × 0.8: red | Calls, harmless |")
    print("|---|---|--:|--:|--:|--:|")
    for name, cases in [*(("reference", size) for size in (100, 5, 20, 1000)), ("steady", 100), ("noisy", 100)]:
        for rule_name, rule in RULES.items():
            (false_alarms, calls), (broken, _), (broad, _) = (
                simulate(edit, pull_requests, cases, MIXES[name], rule)
                for edit in (harmless, one_case_drops(0.02), all_rates_times(0.8))
            )
            row = f"{false_alarms:.1%} | {broken:.1%} | {broad:.1%} | {calls:.2f}×"
            print(f"| {name}, {cases:,} | {rule_name} | {row} |", flush=True)

    print("\n| Drop | 20 cases | 100 cases | 1,000 cases |\n|---|--:|--:|--:|")
    drops = {f"one solid case falls to {rate}": one_case_drops(rate) for rate in (0.1, 0.3, 0.5)}
    drops |= {f"all rates × {factor}": all_rates_times(factor) for factor in (0.5, 0.9, 0.95)}
    for name, edit in drops.items():
        cells = (f"{simulate(edit, pull_requests // 4, cases)[0]:.0%}" for cases in (20, 100, 1000))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
