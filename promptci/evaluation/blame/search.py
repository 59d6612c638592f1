"""Which edits to take back next, and when the answers name the guilty ones. Pure functions of counts.

Every explanation says which variants of the prompt are broken, and is weighed by how well that fits all the samples.
So one unlucky answer only delays the search, where it would send a bisection down the wrong half for good.
"""

import math
import random
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations
from typing import NamedTuple

from promptci.core.blame import Finding, Passes

Variant = frozenset[int]
"""The edits that are taken back, by number. With none it is the head, and with all it is the base."""
Seen = Mapping[Variant, Passes]

MOST_SAMPLES = 80
_LIKELY, _SURE = 0.8, 0.99
_DIRECT_SAMPLES = {"one": 3, "together": 5, "either": 5}
"""Of each variant that tests an explanation directly. The true one may be none of those that are weighed."""
_PRIOR: dict[Finding, float] = {"one": 0.75, "together": 0.1, "either": 0.1, "untold": 0.05}
_RANDOM_SPLITS = 24


class Explanation(NamedTuple):
    finding: Finding
    edits: tuple[int, ...] = ()

    def breaks(self, variant: Variant) -> bool:
        return not variant.issuperset(self.edits) if self.finding == "either" else variant.isdisjoint(self.edits)

    def direct_tests(self, count: int) -> tuple[list[Variant], list[Variant]]:
        """The least to take back from the head for it to pass, and the most for it still to fail."""
        whole, singly = [frozenset(self.edits)], [frozenset([edit]) for edit in self.edits]
        mending, breaking = (whole, singly) if self.finding == "either" else (singly, whole)
        return mending, [frozenset(range(count)) - kept for kept in breaking]


UNTOLD = Explanation("untold")


def next_step(count: int, seen: Seen) -> Explanation | list[Variant]:
    """The conclusion, or the variants to take one more sample of. `seen` starts with the head's and the base's."""
    head, base = seen[frozenset()], seen[frozenset(range(count))]
    if count == 1:
        return Explanation("one", (0,))
    chances = _chances(count, seen)
    best = max(chances, key=chances.__getitem__)
    wanted: list[Variant] = []
    if best != UNTOLD and chances[best] >= _LIKELY:
        midway = (_rate(head) + _rate(base)) / 2
        mending, breaking = best.direct_tests(count)
        wanted = [
            variant
            for variant in (*mending, *breaking)
            if 0 < len(variant) < count
            and (
                seen.get(variant, (0, 0))[1] < _DIRECT_SAMPLES[best.finding]
                or (_rate(seen[variant]) > midway) == best.breaks(variant)
            )
        ]
    if not wanted and chances[best] >= _SURE:
        return best
    if total(seen.values())[1] - head[1] - base[1] >= MOST_SAMPLES:
        return UNTOLD
    return wanted or [_most_telling(count, chances, seen)]


def total(counts: Iterable[Passes]) -> Passes:
    passed, taken = zip((0, 0), *counts, strict=True)
    return sum(passed), sum(taken)


def _rate(passes: Passes) -> float:
    return passes[0] / passes[1]


@cache
def _priors(count: int) -> dict[Explanation, float]:
    pairs = list(combinations(range(count), 2))
    priors = {Explanation("one", (edit,)): _PRIOR["one"] / count for edit in range(count)}
    for finding in ("together", "either"):
        priors |= {Explanation(finding, pair): _PRIOR[finding] / len(pairs) for pair in pairs}
    return priors


def _chances(count: int, seen: Seen) -> dict[Explanation, float]:
    """An explanation has one pass rate for broken variants and one for sound ones. With none, each has its own."""
    weights = {UNTOLD: math.log(_PRIOR["untold"]) + sum(_fit(passes, 0.5, 0.5) for passes in seen.values())}
    passed, taken = total(seen.values())
    for each, prior in _priors(count).items():
        broken = total(passes for variant, passes in seen.items() if each.breaks(variant))
        weights[each] = math.log(prior) + _fit(broken, 0.5, 1) + _fit((passed - broken[0], taken - broken[1]), 1, 0.5)
    top = max(weights.values())
    whole = sum(math.exp(weight - top) for weight in weights.values())
    return {each: math.exp(weight - top) / whole for each, weight in weights.items()}


def _fit(passes: Passes, a: float, b: float) -> float:
    """The log of the chance of these samples, at an unknown pass rate that is drawn from Beta(a, b)."""

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    return log_beta(a + passes[0], b + passes[1] - passes[0]) - log_beta(a, b)


def _most_telling(count: int, chances: Mapping[Explanation, float], seen: Seen) -> Variant:
    """The variant on which the explanations disagree most. The same counts give the same one, so it may be cached."""
    named = {each: chance for each, chance in chances.items() if each != UNTOLD}
    order = sorted(range(count), key=lambda edit: -sum(named[each] for each in named if edit in each.edits))
    draw = random.Random(total(seen.values())[1]).random
    splits = [frozenset(edit for edit in order if draw() < 0.5) for _ in range(_RANDOM_SPLITS)]
    splits += [frozenset(part) for cut in range(1, count) for part in (order[:cut], order[cut:])]
    half = sum(named.values()) / 2
    return min(
        (variant for variant in splits if 0 < len(variant) < count),
        key=lambda variant: round(abs(sum(named[each] for each in named if each.breaks(variant)) / half - 1), 9),
    )
