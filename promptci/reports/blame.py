"""How the edit that broke a case is told."""

from collections.abc import Iterator

from promptci.core.blame import Blame
from promptci.reports.blocks import Block, FileLine, Name, Snippet, line
from promptci.reports.diffs import line_diff
from promptci.reports.text import one_line

_FOUND = {
    "one": ("Caused by 1 of {} edits", "with it taken back", "with only this edit made"),
    "together": ("Caused by 2 of {} edits together", "with either taken back", "with only these two made"),
    "either": ("Caused by 2 of {} edits, each on its own", "with both taken back", "with only one of them made"),
}


def finding(blame: Blame) -> tuple[str, str]:
    """What was found, and the evidence for it or the reason that there is none."""
    if blame.finding == "untold":
        which = f"Which of the {blame.among:,} edits" if blame.among else "Which edit"
        advice = "; `promptci explain` with a larger budget goes further" if blame.short_of_budget else ""
        return f"{which} did it could not be told", f"{one_line(blame.reason, 300)}{advice}"
    if blame.among == 1:
        return "Caused by the only edit that reaches this case", ""
    title, without, alone = _FOUND[blame.finding]
    passes = ["{:,}/{:,}".format(*counts) for counts in (blame.without, blame.alone)]
    return title.format(blame.among), f"passed {passes[0]} {without}, {passes[1]} {alone}"


def blame_blocks(blame: Blame | None) -> Iterator[Block]:
    if blame is None:
        return
    title, evidence = finding(blame)
    if not blame.edits:
        yield line(f"{title}: {evidence}")
        return
    yield line(Name(title), *(FileLine(edit.path, edit.line) for edit in blame.edits), evidence)
    for edit in blame.edits:
        yield Snippet(line_diff(edit.before, edit.after) or [(" ", "(white space)")])
