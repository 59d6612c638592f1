"""When is a difference real? Pure functions of counts, which docs/verdicts.md explains.

Every block rests on an e-value: a measure of evidence that a harmless change takes to R at most once in R runs,
however long the sampling goes on and whenever it stops. So the rules for when to sample again affect only
the cost and what is missed, and never how often a harmless change is red.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

PROOF = 200.0
"""For all the cases of a run together, and again for broad drops. So at most 1% of harmless changes are red."""

_DROPS = ((0.98, 0.02), (0.98, 0.3), (0.98, 0.55), (0.88, 0.15), (0.7, 0.03))
"""The regressions that are looked for: how often a check passes on base, and how often on head."""
_STEADY_RATES = {0.02: 0.25, 0.3: 0.05, 0.55: 0.15, 0.7: 0.15, 0.85: 0.2, 0.97: 0.2}
"""How often a check passes when nothing is wrong, with the weight of each rate."""
_DISMISSED, _LIKELY = 0.15, 3.0
"""How many times better a drop explains the samples than a steady rate does."""
_BROKEN, _USABLE = 0.05, 0.5
"""A new check has no base. It is broken if it passes at the first rate, and not at the second or more."""
_SAMPLES_OF_A_FIX = 5
MOST_SAMPLES = 64
"""For one side of one case. Against a stored baseline, the head may take the base's share too."""

_SHARES_DOWN = (0.62, 0.75, 0.9)
"""The broad drops that are looked for, by the share of flips that go down."""
_LEAN, _LATER_LEAN = 0.045, 0.052
"""A group is sampled again while its pass rate is down by this much: after its first round, and after later ones."""
_SUSPICIOUS = 10.0
MOST_ROUNDS = 10

CheckChange = Literal["regressed", "fixed", "flaky", "still_failing", "still_passing"]


class Tally(NamedTuple):
    """One check's results so far."""

    base_passed: int
    base_total: int
    head_passed: int
    head_total: int


class Need(NamedTuple):
    """How many more samples to take on each side."""

    base: int = 0
    head: int = 0


Decision = CheckChange | Need


@lru_cache(maxsize=1 << 16)
def decide(tally: Tally, proof: float, base_is_fixed: bool = False) -> Decision:
    """`base_is_fixed` is for a stored baseline, which has no more samples to give."""
    base_passed, base_total, head_passed, head_total = tally
    base_fails = 0 < base_total >= 10 * base_passed
    if head_passed == head_total:
        if not base_fails:
            return "still_passing" if 2 * base_passed > base_total or not base_total else "flaky"
        if head_total >= _SAMPLES_OF_A_FIX:
            return "fixed"
        # The base goes first, since most flips upwards are luck, and one pass there shows that.
        return Need(base=1) if base_total <= head_total and not base_is_fixed else Need(head=1)
    if not base_total:
        return Need(base=1)

    drops = [(_likelihood(tally, base, head) / len(_DROPS), base, head) for base, head in _DROPS]
    steady = [(_likelihood(tally, rate, rate) * weight, rate, rate) for rate, weight in _STEADY_RATES.items()]
    for_a_drop = sum(weight for weight, _, _ in drops)
    # Against the shared rate that fits best, the ratio is an e-value whatever the true rate is.
    shared = (base_passed + head_passed) / (base_total + head_total)
    if head_passed * base_total < base_passed * head_total and for_a_drop >= proof * _likelihood(tally, shared, shared):
        return "regressed"
    odds = for_a_drop / sum(weight for weight, _, _ in steady)
    left = 2 * MOST_SAMPLES - head_total if base_is_fixed else MOST_SAMPLES - max(base_total, head_total)
    if odds < _DISMISSED or left <= 0:
        return "still_failing" if base_fails and not head_passed else "flaky"
    if odds > _LIKELY or base_is_fixed:
        step = min(_step(head_total), left)
        return Need(0 if base_is_fixed else step, step)
    return Need(base=1) if _disagreement(steady, drops, 1) > _disagreement(steady, drops, 2) else Need(head=1)


def decide_new(tally: Tally, proof: float) -> Decision:
    """For a check that has no base."""
    _, _, passed, total = tally
    if passed == total:
        return "still_passing"
    odds = _chance(passed, total, _BROKEN) / _chance(passed, total, _USABLE)
    if odds >= proof:
        return "regressed"
    return "flaky" if odds < 2 * _DISMISSED or total >= MOST_SAMPLES else Need(head=_step(total))


def decide_exactly(tally: Tally) -> Decision:
    """For a check whose two sides chance cannot set apart."""
    if not tally.base_total:
        return "still_passing" if tally.head_passed else Need(base=1)
    if not tally.base_passed:
        return "fixed" if tally.head_passed else "still_failing"
    return "still_passing" if tally.head_passed else "regressed"


def _step(taken: int) -> int:
    """A long proof takes several samples at a time, so that it needs few round trips."""
    return max(taken // 4, 1)


def _chance(passed: int, total: int, rate: float) -> float:
    return rate**passed * (1 - rate) ** (total - passed)


def _likelihood(tally: Tally, base: float, head: float) -> float:
    return _chance(tally.base_passed, tally.base_total, base) * _chance(tally.head_passed, tally.head_total, head)


def _disagreement(steady: Sequence[tuple[float, ...]], drops: Sequence[tuple[float, ...]], side: int) -> float:
    """How differently the two explanations predict that side's next sample (their Kullback-Leibler divergence)."""
    one, other = (
        sum(each[0] * each[side] for each in rates) / sum(each[0] for each in rates) for rates in (steady, drops)
    )
    return one * math.log(one / other) + (1 - one) * math.log((1 - one) / (1 - other))


def drop_evidence(worse: int, better: int) -> float:
    """The e-value of a broad drop. If a change is harmless, each flip between its sides is the toss of a coin."""
    logs = [worse * math.log(2 * share) + better * math.log(2 * (1 - share)) for share in _SHARES_DOWN]
    return sum(math.exp(min(log, 60)) for log in logs) / len(logs)


class Flips(NamedTuple):
    """What the pairs of samples in a group of cases show."""

    worse: int
    better: int
    pairs: int
    cases: int
    unpaired_worse: int = 0
    """Under a short budget: the cases outside those pairs whose head failed, and whose base then passed."""


def leans_down(flips: Flips, proof: float) -> bool:
    """Whether a broad drop is still an open question, so that the group should be sampled again."""
    worse, better, pairs, cases, unpaired_worse = flips
    to_come = cases * MOST_ROUNDS - pairs
    if to_come <= 0 or drop_evidence(worse + to_come, better) < proof:
        return False
    lean = (worse + unpaired_worse) / max(pairs, cases) - better / max(pairs, 1)
    return lean >= (_LEAN if pairs <= cases else _LATER_LEAN) or drop_evidence(worse, better) >= _SUSPICIOUS


def visible_drop(cases: int, flip_rate: float) -> float:
    """The fall in a group's pass rate that is caught about four times in five, given how often its cases flip.

    It has to lean down in the first round by a margin that covers that round's noise.
    """
    drop = _LEAN
    for _ in range(8):
        drop = min(_LEAN, 3 / math.sqrt(cases) * math.sqrt(flip_rate + drop)) + 1.2 * math.sqrt(
            (flip_rate + drop) / cases
        )
    return drop
