"""The pull request's comment, and the job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from urllib.parse import quote

from promptci.core.record import Record
from promptci.reports.blocks import Block, FileLine, Line, Links, Name, Row, Section, Snippet, Span
from promptci.reports.diffs import snippet_lines
from promptci.reports.headline import headline_of, tone_of
from promptci.reports.outline import Outline
from promptci.reports.overview import Overview
from promptci.reports.problems import problem_blocks
from promptci.reports.text import backticks_for, one_line, quoted, split_code
from promptci.support.problems import Problem
from promptci.support.strings import counted, shorten

COMMENT_LIMIT = 60_000

_ICONS = {"good": "✅", "bad": "❌", "warning": "⚠️", "plain": "⏳"}
_SNIPPET_WIDTH = 64
_SNIPPET_LINES = 24
# Words that mean nothing to Markdown or to GitHub. Escaping the rest would not do: GitHub finds
# mentions and references after it has rendered the text, anywhere but in code.
_PLAIN_WORD = re.compile(r"""(?:[^\x00-\x7f]|[A-Za-z0-9.,;!?'"()%/+=-]|(?<=[^\W_])_(?=[^\W_])|\$(?=\d))+:?|:""")
_REFERENCE = re.compile(r"www\.|GH-\d|(?<![^\W_])[0-9a-f]{7,40}(?![^\W_])", re.IGNORECASE)
_LIST_MARK = re.compile(r"^\d+(?=[.)](?: |$))|^(?=[-+=](?!\d))")


def markdown_report(record: Record, links: Links | None = None, limit: int = COMMENT_LIMIT) -> str:
    """`limit` counts UTF-8 bytes, so it holds for characters too."""
    view = Overview(record)
    outline = Outline(view, links)
    findings = outline.findings(in_full=limit > COMMENT_LIMIT)
    sections = [*outline.lead(), *outline.failures(), *outline.cautions(), *outline.figures(), *findings]
    sections = [section for section in (*sections, *outline.small_print()) if section.prominence != "verbose"]
    return _page(f"{_ICONS[tone_of(record)]} {headline_of(view)}", sections, links or Links(), limit)


def markdown_problems(problems: Iterable[Problem], links: Links | None = None, limit: int = COMMENT_LIMIT) -> str:
    found = list(problems)
    heading = f"{_ICONS['bad']} Nothing was tested: {counted(len(found), 'problem')} to fix"
    return _page(heading, [Section(found, problem_blocks)], links or Links(), limit)


def inline(text: str) -> str:
    """Any text as one line of inert Markdown. What is in backticks, and any word that could act, becomes code."""
    pieces: list[tuple[bool, str]] = []
    for is_code, piece in split_code(one_line(text).strip()):
        words = [piece] if is_code else re.findall(r" +|[^ ]+", piece)
        pieces += [(is_code or not _is_plain(word), word) for word in words]
    # Neighbours are joined, since two code spans that touch would read as one longer fence.
    runs = [(is_code, "".join(word for _, word in run)) for is_code, run in groupby(pieces, lambda piece: piece[0])]
    return _no_comments("".join(quoted(run, len(run)) if is_code else run for is_code, run in runs))


def _is_plain(word: str) -> bool:
    return word[0] == " " or bool(_PLAIN_WORD.fullmatch(word) and not _REFERENCE.search(word))


def _no_comments(text: str) -> str:
    """The action keeps its state in an HTML comment, and reads it from the source, where a fence is no guard."""
    return text.replace("<!--", "<!\u200b--")


def _page(heading: str, sections: Sequence[Section], links: Links, limit: int) -> str:
    """Open sections are served first. Within a rank they take turns, so that no long list crowds out the rest."""
    top = f"### {heading}\n\n"
    room = limit - _size(top)
    kept: dict[int, list[str]] = {}
    # Every section first gets room to say how much it left out.
    for index, section in enumerate(sections):
        if (frame := _size(_section(section, [], links))) <= room:
            room -= frame
            kept[index] = []
    for is_open in (True, False):
        ranked = (index for index in kept if (sections[index].prominence == "open") == is_open)
        waiting = [(kept[index], _items(sections[index], links, limit <= COMMENT_LIMIT)) for index in ranked]
        while waiting:
            taken, items = turn = waiting.pop(0)
            if (item := next(items, None)) is not None and _size(item) <= room:
                room -= _size(item)
                taken.append(item)
                waiting.append(turn)
    body = "".join(_section(sections[index], kept[index], links) for index in kept)
    return f"{top}{body}".rstrip() + "\n"


def _size(text: str) -> int:
    return len(text.encode())


def _section(section: Section, items: Sequence[str], links: Links) -> str:
    text = "".join(items)
    if section.columns:
        rule = f"|:--{'|--:' * (len(section.columns) - 1)}|\n"
        text = f"{_block(Row(section.columns), links)}\n{rule}{text}"
    if section.columns or section.prominence == "listed":
        text += "\n"
    if left_out := len(section.items) - len(items):
        where = f" See the [job summary]({_url(links.details)})." if links.details else ""
        text += f"_{left_out:,} more not shown._{where}\n\n"
    if section.prominence == "open":
        return text
    return f"<details><summary>{section.title}</summary>\n\n{text}</details>\n\n"


def _items(section: Section, links: Links, brief: bool) -> Iterator[str]:
    for item in islice(section.items, section.most if brief else None):
        blocks = section.show(item)
        if section.columns or section.prominence == "listed":
            yield from (f"{'' if section.columns else '- '}{_block(block, links)}\n" for block in islice(blocks, 1))
            continue
        text, previous = "", None
        for block in blocks:
            if previous:
                text += "<br>\n" if isinstance(previous, Line) and isinstance(block, Line) else "\n\n"
            text, previous = text + _block(block, links), block
        yield f"{text}\n\n"


def _block(block: Block, links: Links) -> str:
    if isinstance(block, Row):
        cells = (inline(cell).replace("|", "\\|") for cell in block.cells)
        return f"| {' | '.join(cells)} |"
    if isinstance(block, Line):
        text = _LIST_MARK.sub(r"\g<0>\\", " · ".join(_span(span, links) for span in block.spans), count=1)
        return f"<sub>{text}</sub>" if block.tone == "quiet" else text
    return _fenced(block)


def _fenced(snippet: Snippet) -> str:
    is_diff, lines = snippet.is_diff, snippet_lines(snippet, _SNIPPET_WIDTH, _SNIPPET_LINES)
    text = _no_comments("\n".join(f"{sign} {text}" if is_diff else text for sign, text in lines))
    fence = backticks_for(text, 3)
    return f"{fence}{'diff' if is_diff else 'text'}\n{text}\n{fence}"


def _span(span: Span, links: Links) -> str:
    if isinstance(span, Name):
        name = f"**{inline(shorten(span.text, 120)) or 'unnamed'}**"
        return f"{_ICONS['bad']} {name}" if span.tone == "bad" else name
    if isinstance(span, FileLine):
        if not links.files:
            return inline(quoted(str(span)))
        # Markdown and CSV files are shown rendered, without line numbers, unless `plain` is set.
        plain = "" if span.path.endswith((".yaml", ".yml", ".txt")) else "?plain=1"
        anchor = f"{plain}#L{span.line}" if span.line else ""
        path = "/".join(part for part in span.path[:1000].split("/") if part != "..")
        label = inline(quoted(str(FileLine(shorten(path.rpartition("/")[2], 80), span.line))))
        return f"[{label}]({_url(links.files)}/{quote(path, errors='replace')}{anchor})"
    return inline(span)


def _url(url: str) -> str:
    return quote(url, safe=":/?#=&%")
