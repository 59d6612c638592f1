"""How sure is a mean over rows, or a change in it? Pure functions of numbers; docs/datasets.md explains them."""

import math
from collections.abc import Sequence
from operator import add

_Z = 1.959964
"""A normal variable is this near its mean 95% of the time."""
_ALWAYS_COUNTED, _MOST_COUNTED = 12, 100
_STEPS = 12
"""To count the ways in which moves can add up, their sizes are rounded to this many steps."""


def chance_of_fall(moves: Sequence[float]) -> float:
    """The chance of a sum this low, if each move were as likely to go up as down: a paired permutation test.

    No move may be 0. Where all have one size, as with passes and failures, this is McNemar's exact test.
    """
    if not moves:
        return 1.0
    sizes = [abs(move) for move in moves]
    deviations = (sum(moves) + min(sizes)) / math.hypot(*moves)
    # The bell curve is near enough where moves are many, or where the chance is plainly large.
    if len(moves) > _MOST_COUNTED or (len(moves) > _ALWAYS_COUNTED and deviations > -1):
        return math.erfc(-deviations / math.sqrt(2)) / 2
    step = max(sizes) / _STEPS
    steps = [max(round(size / step), 1) for size in sizes]
    risen = sum(size for size, move in zip(steps, moves, strict=True) if move > 0)
    # ways[n] is the number of ways in which the moves that go up can come to n steps.
    ways = [1] + [0] * risen
    for size in steps:
        ways[size:] = map(add, ways[size:], ways)
    return sum(ways) / (1 << len(moves))


def shared_limit(move_counts: Sequence[int], false_alarms: float) -> float:
    """How small a chance each of several tests needs, for all together to raise that share of false alarms.

    A test with too few moves could never reach the limit, so it takes no part of it (Tarone's method).
    That is what lets one class stand out among many.
    """
    least = sorted(math.ldexp(1, -count) for count in move_counts)
    able = next((able for able in range(1, len(least)) if least[able] > false_alarms / able), len(least))
    return false_alarms / max(able, 1)


def change_interval(moves: Sequence[float], rows: int, usual_move: float) -> tuple[float, float]:
    """A paired t interval, with two made-up rows that move by `usual_move`, one each way.

    Without them, it would be far too narrow where few rows moved. For a rate, this is Bonett and Price's interval.
    """
    total, padded = sum(moves), rows + 2
    squares = sum(move * move for move in moves) + 2 * usual_move**2
    return _around(total / padded, (squares - total**2 / padded) / (padded - 1), padded)


def rate_interval(passes: float, rows: int) -> tuple[float, float]:
    """Wilson's."""
    middle, reach = passes + _Z**2 / 2, _Z * math.sqrt(passes * (rows - passes) / rows + _Z**2 / 4)
    return max((middle - reach) / (rows + _Z**2), 0.0), min((middle + reach) / (rows + _Z**2), 1.0)


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's. Values that are all the same say nothing of their spread."""
    if min(values) == max(values):
        return None
    mean = sum(values) / len(values)
    return _around(mean, sum((value - mean) ** 2 for value in values) / (len(values) - 1), len(values))


def _around(mean: float, variance: float, count: int) -> tuple[float, float]:
    free = count - 1
    # Student's t at 97.5%: exact for the fewest degrees of freedom, then Fisher's expansion.
    exact = {1: 12.706, 2: 4.303, 3: 3.182}
    t = exact.get(free) or _Z + 2.372 / free + 2.823 / free**2 + 2.556 / free**3 + 1.59 / free**4
    reach = t * math.sqrt(max(variance, 0) / count)
    return mean - reach, mean + reach
