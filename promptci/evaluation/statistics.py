"""How far chance alone could move a total."""

import math
from collections.abc import Sequence

from promptci.core.summary import Shift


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
