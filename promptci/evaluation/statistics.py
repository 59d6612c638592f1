"""When is a difference real? Pure functions of counts; docs/verdicts.md explains them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from promptci.core.summary import Shift

SOLID = 0.95
"""How often a working check is taken to pass."""
BROKEN = 0.1
"""How often a broken check is taken to pass."""
SHAKY = 0.6
"""What a new check's rate is set against, since it has no base."""

LEAST_PROOF = 250.0
PROOF_PER_CHECK = 40.0
SHORT_PROOF = 10.0
"""Enough to label a case once the verdict is certain: two clean samples a side."""
DOUBT = 0.2
SPARE_SAMPLES = 5
BROAD_DROP_CHANCE = 0.005

CheckChange = Literal["regressed", "fixed", "flaky", "still_failing", "still_passing"]


class Tally(NamedTuple):
    """Passes of one check in `samples` a side. A new check has no base."""

    samples: int
    head: int
    base: int | None


def proof_needed(checks: int) -> float:
    """Chance reaches a likelihood ratio of R at most once in R tries, so R grows with the tries."""
    return max(LEAST_PROOF, PROOF_PER_CHECK * checks)


def most_samples(proof: float) -> int:
    """What a clean break needs, plus room for an unlucky sample or two."""
    return math.ceil(math.log(proof) / _log_ratio(1, 1, 0)) + SPARE_SAMPLES


def decide(tally: Tally, proof: float) -> CheckChange | None:
    """None asks for one more sample a side."""
    samples, head, base = tally
    if head == samples and base in (samples, None):
        return "still_passing"
    if head == base == 0:
        # One unlucky base sample must not excuse a failure.
        return "still_failing" if samples > 1 else None
    cap = most_samples(proof)
    if base is None:
        # Without a base the ratio grows more slowly, and the author is at hand to mend a new check.
        worse = _log_likelihood(samples, head, BROKEN) - _log_likelihood(samples, head, SHAKY)
        better, proof = -math.inf, max(min(proof, SHORT_PROOF), proof / 10)
    else:
        worse, better = _log_ratio(samples, base, head), _log_ratio(samples, head, base)
    if worse >= math.log(proof):
        return "regressed"
    if better >= math.log(min(proof, LEAST_PROOF)):  # A fix blocks nothing, so its proof need not grow.
        return "fixed"
    if max(worse, better) < math.log(DOUBT) or samples >= cap:
        return "flaky"
    return None


def decide_exactly(tally: Tally) -> CheckChange:
    """For a check that chance has no part in."""
    if tally.base == 0:
        return "fixed" if tally.head else "still_failing"
    return "still_passing" if tally.head else "regressed"


def _log_ratio(samples: int, good: int, bad: int) -> float:
    """How much better "one side is solid and the other broken" fits than any rate shared by both."""
    split = _log_likelihood(samples, good, SOLID) + _log_likelihood(samples, bad, BROKEN)
    return split - _log_likelihood(2 * samples, good + bad, (good + bad) / (2 * samples))


def _log_likelihood(samples: int, passes: int, rate: float) -> float:
    failures = samples - passes
    return (passes and passes * math.log(rate)) + (failures and failures * math.log(1 - rate))


def sign_test(worse: int, better: int) -> float:
    """The chance of at least this many of the flips going down, if each were a coin toss."""
    flips = worse + better
    log_all_orders = math.lgamma(flips + 1) - flips * math.log(2)
    return sum(
        math.exp(log_all_orders - math.lgamma(down + 1) - math.lgamma(flips - down + 1))
        for down in range(worse, flips + 1)
    )


def paired_shift(pairs: Sequence[tuple[float, float]]) -> Shift:
    """Noise is the 99% interval of a paired t-test. One pair says nothing of its own spread."""
    before, after = sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)
    if (count := len(pairs)) < 2:
        return Shift(before, after, abs(after - before))
    mean = (after - before) / count
    variance = sum((second - first - mean) ** 2 for first, second in pairs) / (count - 1)
    return Shift(before, after, _t_quantile(count - 1) * math.sqrt(variance * count))


def _t_quantile(freedom: int) -> float:
    """Student's t at 99.5%: exact for the fewest degrees of freedom, then Fisher's expansion."""
    exact = {1: 63.66, 2: 9.92, 3: 5.84, 4: 4.60}
    return exact.get(freedom) or 2.576 + 4.917 / freedom + 8.835 / freedom**2 + 12.1 / freedom**3
