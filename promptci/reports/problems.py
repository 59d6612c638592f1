"""Bad input, shown with its line, a caret and the next step."""

import unicodedata
from collections.abc import Iterator

from promptci.reports.blocks import Block, FileLine, Snippet, line, message
from promptci.reports.text import visible
from promptci.support.problems import Place, Problem
from promptci.support.strings import shorten

_COMMENT_WIDTH = 54
"""With its line number, a line of this length is not wrapped away from its caret."""


def source_lines(place: Place | None, width: int) -> list[str]:
    """The line, cut to `width` around the column, and a caret under the column."""
    if place is None or not place.source.strip():
        return []
    at = max(place.column - 1, 0)
    before, after = place.source[:at], place.source[at:].rstrip()
    if len(before) + len(after) > width:
        before = shorten(before[::-1], width // 2)[::-1]
        after = shorten(after, width - len(before))
    before, after = (visible(part).replace("\t", " ").replace("\n", " ") for part in (before, after))
    number = str(place.line or "")
    lines = [f"{number} | {before}{after}"]
    return [*lines, f"{' ' * len(number)} | {' ' * display_width(before)}^"] if place.column else lines


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def problem_blocks(problem: Problem) -> Iterator[Block]:
    if place := problem.place:
        yield line(FileLine(place.path, place.line))
    yield from message(problem.message)
    if source := source_lines(place, _COMMENT_WIDTH):
        yield Snippet([(" ", "\n".join(source))])
    if problem.hint:
        yield from message(f"Help: {problem.hint}")
