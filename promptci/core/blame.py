"""Which of a prompt's edits broke a case."""

from typing import Literal

from msgspec import Struct

from promptci.core.amount import Whole

Finding = Literal["one", "together", "either", "untold"]
"""One edit does it; two do it only together; either of two does it alone; or it could not be told."""
Passes = tuple[Whole, Whole]
"""How many samples passed, and of how many."""


class Edit(Struct, frozen=True):
    """One difference between the sides: a line, a sentence or a setting."""

    path: str
    line: Whole
    """On the head. For a removal, the line that now stands in its place."""
    before: str
    after: str


class Blame(Struct, frozen=True, omit_defaults=True, kw_only=True):
    finding: Finding
    among: Whole = 0
    """How many edits reach the case."""
    edits: tuple[Edit, ...] = ()
    """The guilty ones."""
    without: Passes = (0, 0)
    """The head, with the guilty edits taken back. Where two do it only together, with one of them at a time."""
    alone: Passes = (0, 0)
    """The base, with only the guilty edits made. Where either does it, with one of them at a time."""
    reason: str = ""
    """Why it could not be told."""
    short_of_budget: bool = False
