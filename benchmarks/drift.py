"""How often is a drift check wrong? A seeded simulation that drives promptci's own trials.

python -m benchmarks.drift [BASELINES]
"""

import asyncio
import random
import sys

from benchmarks.verdicts import EDITS, REFERENCE, Edit, Mix, is_red, setups
from promptci.drift.trials import baseline_depth, shuffled, watching_trial

WEEKS = 2
"""Checks against each baseline. They share its luck, as a repository's do."""


def simulate(edit: Edit, baselines: int, cases: int = 100, mix: Mix = REFERENCE, depth: int = 0) -> tuple[float, float]:
    """The share of checks that raise an alarm, and their mean calls for each case."""
    rng, alarms, calls = random.Random(2027), 0, 0

    async def run() -> None:
        nonlocal alarms, calls
        for _ in range(baselines):
            watched = setups(*edit(mix.rates(cases, rng), rng), mix, rng)
            coins = [setup.sampler for setup in watched]
            stored = [[coin.toss(coin.base) for _ in range(depth or baseline_depth(cases))] for coin in coins]
            for _ in range(WEEKS):
                alarms += await is_red(
                    [watching_trial(*each) for each in zip(watched, map(shuffle, stored), strict=True)]
                )
            calls += sum(coin.calls for coin in coins)

    def shuffle(samples):
        return shuffled(samples, rng)

    asyncio.run(run())
    return alarms / (baselines * WEEKS), calls / (baselines * WEEKS * cases)


def main(baselines: int) -> None:
    print("| Change | Alarms, 20 cases | Alarms, 100 cases | The same, from 13 samples a case |\n|---|--:|--:|--:|")
    for name, edit in EDITS.items():
        found = [simulate(edit, baselines, cases, depth=depth) for cases, depth in ((20, 0), (100, 0), (100, 13))]
        print(f"| {name} | {' | '.join(f'{alarms:.1%}' for alarms, _ in found)} |", flush=True)
        if name == "harmless":
            print(f"| calls a case, in a quiet week | {' | '.join(f'{calls:.2f}' for _, calls in found)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
