"""The report for a terminal or a CI log. The verdict comes last, where the eye lands."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from promptci.core.record import Record
from promptci.reports.blocks import Block, FileLine, Line, Name, Row, Section, Snippet, Span, Tone
from promptci.reports.diffs import snippet_lines
from promptci.reports.headline import headline_of, tone_of
from promptci.reports.outline import Outline
from promptci.reports.overview import Overview
from promptci.reports.problems import display_width, source_lines
from promptci.reports.text import for_log, one_line, seconds, split_code
from promptci.support.problems import Problem
from promptci.support.strings import counted

_STYLES = {"bad": "31", "good": "32", "warning": "33", "quiet": "2", "plain": "", "-": "31", "+": "32", " ": ""}
_MARKS: dict[Tone, str] = {"bad": "✗", "good": "✓", "warning": "!", "plain": "•"}
_MOST_ITEMS = 10
_MOST_PROBLEMS = 100
_SNIPPET_WIDTH = 100
_NARROWEST = 40
_INDENT = "  "
_BETWEEN = " · "
_WORD = re.compile(r"(?:(`+).+?\1|\S)+ *")
"""Text in backticks counts as one word, so that a command can be copied whole."""


def terminal_report(record: Record, *, verbose: bool, color: bool, width: int | None = None) -> str:
    """`width` is the terminal's. A log has none, and its sentences are not wrapped."""
    view = Overview(record)
    outline, pen, tone = Outline(view), _Pen(color, verbose, width), tone_of(record)
    sections = [
        *outline.lead(),
        *outline.failures(),
        *outline.cautions(),
        *outline.findings(verbose),
        *outline.figures(),
        *outline.small_print(),
    ]
    paragraphs = [
        text for section in sections if verbose or section.prominence != "verbose" for text in pen.section(section)
    ]
    took = pen.paint(f" ({seconds(record.duration)})", "quiet") if record.duration >= 1 else ""
    return "\n\n".join([*paragraphs, pen.paint(f"{_MARKS[tone]} {headline_of(view)}", tone, bold=True) + took])


def problem_report(problems: Iterable[Problem], *, color: bool) -> str:
    pen, found = _Pen(color, verbose=False), list(problems)
    paragraphs = []
    for problem in found[:_MOST_PROBLEMS]:
        place = pen.paint(f"{one_line(str(problem.place))}: ", bold=True) if problem.place else ""
        lines = [f"{place}{pen.paint('error:', 'bad', bold=True)} {pen.paint(problem.message)}"]
        lines += [pen.paint(text) for text in source_lines(problem.place, _SNIPPET_WIDTH)]
        if problem.hint:
            lines.append(f"{pen.paint('help:', bold=True)} {pen.paint(problem.hint)}")
        paragraphs.append("\n".join(lines))
    if len(found) > 1:
        cut = f" The first {_MOST_PROBLEMS} are shown." if len(found) > _MOST_PROBLEMS else ""
        paragraphs.append(f"Found {counted(len(found), 'problem')}.{cut}")
    return "\n\n".join(paragraphs)


class _Pen:
    """All text goes through `paint`, which makes it inert before it adds any colour."""

    def __init__(self, color: bool, verbose: bool, width: int | None = None) -> None:
        self.color, self.verbose = color, verbose
        self.room = max(width, _NARROWEST) - len(_INDENT) if width else sys.maxsize

    def paint(self, text: str, style: str = "plain", bold: bool = False) -> str:
        codes = ";".join(code for code in ("1" if bold else "", _STYLES[style]) if code)
        return f"\x1b[{codes}m{for_log(text)}\x1b[0m" if self.color and codes else for_log(text)

    def section(self, section: Section) -> Iterator[str]:
        """Paragraphs. Without `--verbose`, what the comment folds away gets one line an item."""
        items = section.items if self.verbose else section.items[:_MOST_ITEMS]
        heading = [self.paint(section.title, bold=True)] if section.title else []
        left_out = len(section.items) - len(items)
        more = [self.paint(f"… and {left_out:,} more; --verbose shows them", "quiet")] if left_out else []
        if section.columns:
            rows = [row.cells for item in items for row in section.show(item) if isinstance(row, Row)]
            yield "\n".join([*heading, *self._table([section.columns, *rows]), *more])
        elif section.prominence == "open" or self.verbose:
            yield from [*heading, *(self._item(section.show(item)) for item in items), *more]
        else:
            yield "\n".join([*heading, *(self._item(islice(section.show(item), 1)) for item in items), *more])

    def _item(self, blocks: Iterable[Block]) -> str:
        return f"\n{_INDENT}".join(text for block in blocks for text in self._block(block))

    def _block(self, block: Block) -> Iterator[str]:
        if isinstance(block, Line):
            yield from self._line(block)
        elif isinstance(block, Snippet):
            for sign, text in snippet_lines(block, min(_SNIPPET_WIDTH, self.room - 4), 1000 if self.verbose else 16):
                yield self.paint(f"{'│' if sign == ' ' else sign} {text}".rstrip(), sign)

    def _line(self, line: Line) -> Iterator[str]:
        """Wrapped between its spans where that is enough, and otherwise between words."""
        row: list[str] = []
        used = 0
        for span in line.spans:
            text, tone = _styled(span, line.tone)
            for number, piece in enumerate(_folded(text, self.room)):
                if row and (number or used + display_width(piece) > self.room):
                    yield _BETWEEN.join(row)
                    row, used = [], 0
                row.append(self.paint(piece, tone, bold=isinstance(span, Name)))
                used += display_width(piece) + len(_BETWEEN)
        yield _BETWEEN.join(row)

    def _table(self, rows: Sequence[Sequence[str]]) -> Iterator[str]:
        plain = [["".join(piece for _, piece in split_code(one_line(cell))) for cell in row] for row in rows]
        widths = [max(map(display_width, column)) for column in zip(*plain, strict=True)]
        for number, row in enumerate(plain):
            gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = [row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]
            yield self.paint("   ".join(cells).rstrip(), bold=number == 0)


def _styled(span: Span, tone: Tone) -> tuple[str, Tone]:
    if isinstance(span, Name):
        return f"{_MARKS[span.tone]} {one_line(span.text, 200)}", span.tone
    return one_line(str(span)), "quiet" if isinstance(span, FileLine) else tone


def _folded(text: str, room: int) -> list[str]:
    if display_width(text) <= room:
        return [text]
    rows = [""]
    for word in _WORD.finditer(text):
        if rows[-1] and display_width(rows[-1] + word[0].rstrip()) > room and display_width(word[0]) <= room:
            rows.append("")
        rows[-1] += word[0]
    return [row.rstrip() for row in rows]
