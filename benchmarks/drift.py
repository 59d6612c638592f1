"""How often is a drift check wrong? A seeded simulation that drives promptci's own trials.

python -m benchmarks.drift [BASELINES]
"""

import asyncio
import random
import sys

from benchmarks.verdicts import (
    CHECK,
    FAILED,
    MIXES,
    PASSED,
    REFERENCE,
    Edit,
    Rates,
    all_rates_times,
    harmless,
    one_case_drops,
)
from promptci.drift.trials import Ask, Recording, ThenAndNow, Watching, baseline_depth, shuffled
from promptci.evaluation.sampling import broad_drop, sample_until_decided
from promptci.evaluation.statistics import proof_needed
from promptci.evaluation.trial import GradedSample, TrialSetup

WEEKS = 4
"""Checks against each baseline. They share its luck, as a repository's do."""


def coin(rate: float, rng: random.Random) -> Ask:
    async def ask(index: int) -> GradedSample:
        return PASSED if rng.random() < rate else FAILED

    return ask


async def record(rates: Rates, rng: random.Random) -> list[list[GradedSample]]:
    depth = baseline_depth(len(rates))
    trials = [
        Recording(
            TrialSetup(sampler=ThenAndNow((), coin(rate, rng)), head_checks=[CHECK], base_checks=None), depth=depth
        )
        for rate in rates
    ]
    await sample_until_decided(trials, proof_needed(len(trials)))
    return [trial.head for trial in trials]


async def check(baseline: list[list[GradedSample]], rates: Rates, rng: random.Random) -> tuple[bool, float]:
    """Whether the check raises an alarm, and its calls for each case."""
    trials = [
        Watching(
            TrialSetup(
                sampler=ThenAndNow(shuffled(samples, rng), coin(rate, rng)), head_checks=[CHECK], base_checks=[CHECK]
            ),
            depth=len(samples),
        )
        for samples, rate in zip(baseline, rates, strict=True)
    ]
    await sample_until_decided(trials, proof_needed(len(trials)))
    alarm = any(trial.regressed for trial in trials) or broad_drop(trials) is not None
    return alarm, sum(len(trial.head) for trial in trials) / len(trials)


def simulate(edits: list[Edit], baselines: int, cases=100, mix=REFERENCE) -> list[tuple[float, float]]:
    """For each edit: the share of checks that raise an alarm, and their mean calls for each case."""
    results: list[list[tuple[bool, float]]] = [[] for _ in edits]

    async def run() -> None:
        rng = random.Random(2027)
        for _ in range(baselines):
            rates = mix.rates(cases, rng)
            baseline = await record(rates, rng)
            for edit, found in zip(edits, results, strict=True):
                found += [await check(baseline, edit(rates), rng) for _ in range(WEEKS)]

    asyncio.run(run())
    return [tuple(sum(column) / len(found) for column in zip(*found, strict=True)) for found in results]


def main(baselines: int) -> None:
    print("| Suite | Quiet: alarm | One case breaks: alarm | All rates × 0.8: alarm | Calls a case, quiet |")
    print("|---|--:|--:|--:|--:|")
    for name, cases in [("reference", 100), ("reference", 20), ("noisy", 100)]:
        edits = [harmless, one_case_drops(0.02), all_rates_times(0.8)]
        (quiet, calls), (broken, _), (broad, _) = simulate(edits, baselines, cases, MIXES[name])
        print(f"| {name}, {cases} cases | {quiet:.2%} | {broken:.1%} | {broad:.1%} | {calls:.2f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
