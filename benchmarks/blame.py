"""How often blame names the guilty edit on a noisy model, and for how many calls.

    python -m benchmarks.blame [RUNS]

The model is simulated. The verdict's own rule takes the first samples, so the search starts from what it would
really be given, and only cases that the rule calls regressed are searched.
"""

import random
import sys
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from promptci.evaluation.blame.search import UNTOLD, Explanation, Variant, next_step, total
from promptci.evaluation.rule import PROOF, Need, Tally, decide

CASES = 20


class World(NamedTuple):
    name: str
    finding: str = "one"
    guilty: int = 1
    edits: int = 8
    sound: float = 0.9
    broken: float = 0.1
    sway: float = 0.0
    """Each variant's pass rate is off by up to this much, as innocent edits move a real model too."""


WORLDS = (
    World("one of 8, passing 90% and then 10%"),
    World("the same, and innocent edits sway it by 10 points", sway=0.1),
    World("one of 8, 100% and then 0%", sound=1, broken=0),
    World("one of 8, 95% and then 30%", sound=0.95, broken=0.3),
    World("one of 8, 80% and then 20%", sound=0.8, broken=0.2),
    World("one of 24", edits=24),
    World("two of 8, only together", "together", 2),
    World("either of two of 8", "either", 2),
    World("three of 8, only together", "together", 3),
    World("each of 8 does an eighth of the harm", "spread", 8),
)


def search(world: World, seed: int) -> tuple[str, int] | None:
    """Whether the finding is right, wrong or untold, and its calls. None if the case was not found to regress."""
    chance = random.Random(seed)
    guilty = tuple(sorted(chance.sample(range(world.edits), world.guilty)))
    rates: dict[Variant, float] = {}

    def passes(variant: Variant) -> bool:
        if variant not in rates:
            made = sum(edit not in variant for edit in guilty)
            harm = {"either": made > 0, "spread": made / len(guilty)}.get(world.finding, made == len(guilty))
            rates[variant] = world.sound - harm * (world.sound - world.broken) + chance.uniform(-1, 1) * world.sway
        return chance.random() < rates[variant]

    head, base = frozenset[int](), frozenset(range(world.edits))
    if (tally := _regression(lambda: passes(base), lambda: passes(head))) is None:
        return None
    seen, calls = {base: tally[:2], head: tally[2:]}, 0
    while not isinstance(step := next_step(world.edits, seen), Explanation):
        calls += len(step)
        for variant in step:
            seen[variant] = total([seen.get(variant, (0, 0)), (passes(variant), 1)])
    return "untold" if step == UNTOLD else "right" if step == (world.finding, guilty) else "wrong", calls


def _regression(base: Callable[[], bool], head: Callable[[], bool]) -> Tally | None:
    tally, need = Tally(0, 0, 0, 0), Need(1, 1)
    while isinstance(need, Need):
        more = sum(base() for _ in range(need.base)), need.base, sum(head() for _ in range(need.head)), need.head
        tally = Tally(*map(sum, zip(tally, more, strict=True)))
        need = decide(tally, PROOF * CASES)
    return tally if need == "regressed" else None


def measure(world: World, runs: int) -> dict[str, float]:
    found, seed = [], 0
    while len(found) < runs:
        found += filter(None, [search(world, seed := seed + 1)])
    shares = {kind: fmean(outcome == kind for outcome, _ in found) for kind in ("right", "wrong", "untold")}
    return shares | {"calls": fmean(calls for _, calls in found)}


if __name__ == "__main__":
    print("| Guilty | Right | Wrong | Cannot tell | Calls |\n|---|--:|--:|--:|--:|")
    for world in WORLDS:
        figures = measure(world, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(
            "| {} | {right:.1%} | {wrong:.1%} | {untold:.1%} | {calls:.0f} |".format(world.name, **figures), flush=True
        )
