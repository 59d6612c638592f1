"""What a report is made of, before it becomes Markdown or terminal text.

Any string here may be a stranger's. Backticks mark code; each renderer makes all else inert.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

Tone = Literal["bad", "good", "warning", "plain", "quiet"]
Sign = Literal["-", "+", " "]


class Links(Struct, frozen=True, kw_only=True):
    """What the action knows and the record does not."""

    files: str = ""
    """Where the head's files are shown: `https://github.com/OWNER/REPO/blob/SHA`."""
    base: str = ""
    """What to pass to `--base` to reproduce a case. The record's label for the base by default."""
    details: str = ""
    """The page of the job, whose summary holds what the comment leaves out."""


class Name(Struct, frozen=True):
    text: str
    tone: Tone = "plain"


class FileLine(Struct, frozen=True):
    path: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


Span = str | Name | FileLine


class Line(Struct, frozen=True):
    """Short parts, shown with a dot between them."""

    spans: tuple[Span, ...]
    tone: Tone = "plain"


class Snippet(Struct, frozen=True):
    """Text shown as it is, or the difference between two texts."""

    parts: Sequence[tuple[Sign, str]]

    @property
    def is_diff(self) -> bool:
        return any(sign != " " for sign, _ in self.parts)


class Row(Struct, frozen=True):
    cells: tuple[str, ...]


Block = Line | Snippet | Row


class Section(Struct, frozen=True):
    """Items are turned into blocks only if they are shown, and a renderer that is short of room drops whole items."""

    items: Sequence[Any]
    show: Callable[[Any], Iterable[Block]]
    title: str = ""
    prominence: Literal["open", "folded", "listed", "verbose"] = "open"
    """`listed` is folded, with only the first line of each item. `verbose` is for `--verbose` alone."""
    columns: tuple[str, ...] = ()
    """If set, each item is one row of a table."""
    most: int | None = None
    """How many items are worth a comment's room. The job summary has them all."""


def plain(span: Span) -> str:
    return span.text if isinstance(span, Name) else str(span)


def line(*spans: Span, tone: Tone = "plain") -> Line:
    return Line(tuple(span for span in spans if span), tone)


def message(text: str, tone: Tone = "plain") -> Iterator[Block]:
    """What follows a message's first line is quoted: a program's output, or lines to paste."""
    first, _, rest = text.strip().partition("\n")
    if first:
        yield line(first, tone=tone)
    if rest:
        yield Snippet([(" ", rest.strip("\n"))])


def table(columns: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> Section:
    return Section(rows, lambda cells: [Row(cells)], columns=columns)
