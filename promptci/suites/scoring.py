"""Whether a suite's `group_by` and `metrics` fit its cases."""

from collections.abc import Iterator, Sequence

from promptci.core.case import Case, Scale
from promptci.core.metrics import PASS_RATE, Limit, Scoring
from promptci.support.problems import Invalid, suggest


def check_scoring(scoring: Scoring, cases: Sequence[Case]) -> Iterator[Invalid]:
    for index, column in enumerate(scoring.group_by):
        if not any(column in case.vars for case in cases):
            hint = suggest(column, {name for case in cases for name in case.vars}) or "add it under `vars`"
            yield Invalid(f"no test has a column or variable named `{column}`", hint, ("group_by", index))
    if not scoring.limits:
        return
    scales: dict[str, Scale] = {PASS_RATE: (0, 1)}
    scales.update(metric for case in cases for check in case.assertions for metric in check.metrics)
    for name, limit in scoring.limits.items():
        if scoring.gate != "metrics":
            message = f"a limit has no effect under `gate: {scoring.gate}`"
            yield Invalid(message, "add `gate: metrics`, or remove it", ("metrics", name))
        elif name not in scales:
            listing = "; a Python scorer's named scores are listed under its `scores`" if "." in name else ""
            yield Invalid(f"no metric is named `{name}`", suggest(name, scales) + listing, ("metrics", name))
        else:
            yield from _off_the_scale(name, limit, *scales[name])


def _off_the_scale(name: str, limit: Limit, low: float, high: float) -> Iterator[Invalid]:
    hint = "write a share as a fraction: 0.8 for 80%" if (low, high) == (0, 1) else "give a number on that scale"
    scale = f"`{name}` runs from {low:g} to {high:g}"
    if limit.min is not None and not low <= limit.min <= high:
        yield Invalid(f"{scale}, so its `min` cannot be {limit.min:g}", hint, ("metrics", name, "min"))
    if limit.max_drop is not None and limit.max_drop > high - low:
        yield Invalid(f"{scale}, so it cannot drop by {limit.max_drop:g}", hint, ("metrics", name, "max_drop"))
