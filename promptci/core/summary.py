"""The figures that reports show. They are part of the record, so that no report has to work one out."""

import math
from typing import Literal

from msgspec import Struct

from promptci.core.metrics import Scoreboard


class Shift(Struct, frozen=True):
    """A total on each side, and how far chance alone could set them apart."""

    before: float
    after: float
    noise: float

    @property
    def is_real(self) -> bool:
        return abs(self.after - self.before) > self.noise and not math.isclose(self.before, self.after)

    @property
    def ratio(self) -> float | None:
        """The relative change: 0.27 for 27% more."""
        return self.after / self.before - 1 if self.before else None


class SideFigures(Struct, frozen=True, kw_only=True):
    """One side of a group of cases. Cost, tokens, latency and calls are means for one answer, judges apart."""

    passed: int
    cases: int
    tested: int
    """The cases but those whose answers are only shown, which neither pass nor fail."""
    usd: float | None
    tokens: float | None
    latency: float
    calls: float | None
    """None where every answer is a single call."""
    unmetered: bool
    model: str = ""
    """Empty if there are several."""


class Figures(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A group's cases that were compared. Where none was, there is no `base`, and `head` covers those that were run."""

    head: SideFigures
    base: SideFigures | None = None
    usd: Shift | None = None
    """None when a price is unknown."""
    tokens: Shift | None = None
    latency: Shift | None = None
    regressed: int = 0
    fixed: int = 0
    flaky_gain: int = 0
    """How much of the change in passes comes from flaky cases, which land on either side by chance."""
    blocks: bool = False
    model_changed: bool = False


Trait = Literal["refusal", "cut_off", "tool_call", "json", "code", "heading", "list", "table", "bold", "link", "emoji"]


class Pattern(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A phrase or a trait that came or went in more answers than chance explains."""

    came: bool
    answers: int
    phrase: str = ""
    trait: Trait | None = None


class AnswerChanges(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Cases that ask the same and share their answers count once."""

    compared: int
    differing: int
    read: int
    """How many of those that differ the rest is drawn from."""
    patterns: tuple[Pattern, ...] = ()
    length: Shift | None = None
    """Mean characters, if they moved beyond noise."""
    most_changed: tuple[int, ...] = ()
    """Positions in the record's cases. No two changed alike."""


class Summary(Struct, frozen=True, omit_defaults=True):
    """Empty if no case was decided."""

    total: Figures | None = None
    by_model: dict[str, Figures] = {}
    by_suite: dict[str, Figures] = {}
    scoreboards: tuple[Scoreboard, ...] = ()
    answers: AnswerChanges | None = None
    """None if no answer differs between the sides."""

    @property
    def compared(self) -> int:
        return self.total.base.cases if self.total and self.total.base else 0
