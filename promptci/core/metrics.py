"""How a suite wants its scores judged."""

from typing import Literal

from msgspec import Struct

from promptci.core.amount import Real

PASS_RATE = "pass_rate"
"""The metric that every suite has: the share of its cases that pass."""

Gate = Literal["cases", "metrics", "none"]
"""What can block a change: a single case, the means over all of them, or nothing."""


class Limit(Struct, frozen=True, omit_defaults=True):
    min: Real | None = None
    max_drop: Real | None = None
    """A fall within this is accepted."""


class Scoring(Struct, frozen=True, omit_defaults=True):
    """A suite's `gate`, `group_by` and `metrics`."""

    gate: Gate = "cases"
    group_by: tuple[str, ...] = ()
    limits: dict[str, Limit] = {}
