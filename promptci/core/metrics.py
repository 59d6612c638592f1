"""How a suite wants its scores judged, and what came of that."""

from typing import Literal

from msgspec import Struct

from promptci.core.amount import Real

PASS_RATE = "pass_rate"
"""The metric that every suite has: the share of its cases that pass."""

Scores = dict[str, bool | Real]
"""A value for each metric. One that is only ever true or false has a rate as its mean."""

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


class Metric(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A mean over rows. With a `base`, it covers only the rows that both sides have."""

    name: str
    rows: int
    is_rate: bool = False
    base: float | None = None
    head: float
    interval: tuple[float, float] | None = None
    """At 95%: of the change or, with no base, of the mean."""
    shift: Literal["fell", "rose"] | None = None
    """Set if the change is beyond noise."""
    limit: Limit = Limit()
    below_min: bool = False
    blocks: Literal["fell", "below_min"] | None = None
    group: str | None = None
    """The value that these rows share in a `group_by` column."""
    minor: bool = False
    """One of a check's several scores, or a pass rate that only repeats another metric."""

    @property
    def change(self) -> float:
        return 0.0 if self.base is None else self.head - self.base


class Breakdown(Struct, frozen=True):
    """One metric by one column, the worst group first."""

    column: str
    groups: tuple[Metric, ...]


class ClassFigures(Struct, frozen=True):
    precision: float
    recall: float
    f1: float


class ClassResult(Struct, frozen=True):
    name: str
    rows: int
    base: ClassFigures | None
    head: ClassFigures


class Confusion(Struct, frozen=True):
    """How many rows of one class were given another."""

    expected: str
    given: str
    base: int
    head: int


class Classification(Struct, frozen=True):
    """What a `label` check found."""

    metric: str
    classes: tuple[ClassResult, ...]
    """The worst first."""
    mean: ClassResult
    """Each class counts alike, whatever its size."""
    confusions: tuple[Confusion, ...]
    """The few that grew most."""


class Scoreboard(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The metrics of one suite on one model."""

    suite: str
    model: str
    gate: Gate
    metrics: tuple[Metric, ...]
    """Of the rows that were compared or, if none was, of those that were run."""
    new_rows: tuple[Metric, ...] = ()
    """Of the rows that were added beside those."""
    breakdowns: tuple[Breakdown, ...] = ()
    classifications: tuple[Classification, ...] = ()
    suits_metrics: bool = False
    """Whether it blocks on single rows of what looks like a sample of a task."""

    @property
    def findings(self) -> list[Metric]:
        """Its metrics, and each of them for each group."""
        return [*self.metrics, *(group for breakdown in self.breakdowns for group in breakdown.groups)]

    @property
    def blocks(self) -> bool:
        return any(metric.blocks for metric in self.findings)
