"""The ways in which a change makes a suite's gate easier to pass. They do not block, but a reviewer has to see them."""

import math
from collections.abc import Iterator, Sequence

from promptci.core.metrics import Limit, Scoring
from promptci.evaluation.pairing import Pair
from promptci.support.strings import counted

_STRICTEST_FIRST = ("cases", "metrics", "none")


def easings(suite: str, before: Scoring, after: Scoring, pairs: Sequence[Pair]) -> Iterator[str]:
    if _STRICTEST_FIRST.index(after.gate) > _STRICTEST_FIRST.index(before.gate):
        yield f"In {suite}, `gate` went from `{before.gate}` to `{after.gate}`."
    elif before.gate == after.gate == "metrics" and (found := list(_eased_limits(suite, before, after, pairs))):
        yield f"In {suite}, {'; '.join(found)}."


def _eased_limits(suite: str, before: Scoring, after: Scoring, pairs: Sequence[Pair]) -> Iterator[str]:
    for name in {**before.limits, **after.limits}:
        old, new = before.limits.get(name, Limit()), after.limits.get(name, Limit())
        if old.min is not None and (-math.inf if new.min is None else new.min) < old.min:
            yield f"the `min` of `{name}` was {'removed' if new.min is None else 'lowered'} from {old.min:g}"
        if new.max_drop and new.max_drop > (old.max_drop or 0):
            yield f"the `max_drop` of `{name}` was raised to {new.max_drop:g}"
    yield from (f"`group_by` lost `{column}`" for column in before.group_by if column not in after.group_by)
    gates = ([side.gate for side in pair.sides] for pair in pairs if pair.case.suite == suite)
    if unmarked := sum(both == ["cases", "metrics"] for both in gates):
        yield f"`critical` was taken off {counted(unmarked, 'case')}"
