"""The prompt diff: each edit once, however many prompts it shows up in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from promptci.core.record import PromptChange
from promptci.reports.blocks import Block, FileLine, Name, Snippet, line
from promptci.reports.diffs import changed_words, line_diff
from promptci.reports.text import quoted, signed
from promptci.support.strings import counted


def model_changes(changes: Sequence[PromptChange]) -> list[str]:
    swaps = dict.fromkeys((change.before, change.after) for change in changes if change.role == "model")
    return [f"Model changed from {quoted(before)} to {quoted(after)}." for before, after in swaps]


def same_edits(changes: Sequence[PromptChange]) -> list[list[PromptChange]]:
    """A program's requests hold each test's own input, so one edit to its code changes them all alike."""
    groups = defaultdict(list)
    for change in changes:
        if change.role != "model":
            groups[change.role, change.path, changed_words(change.before, change.after)].append(change)
    return list(groups.values())


def changed_line(change: PromptChange, suites: Sequence[str]) -> int:
    """Inside a suite, YAML's folding hides which line it was."""
    if change.path in suites or not change.line:
        return change.line
    before, after = change.before.split("\n"), change.after.split("\n")
    differing = (index for index, text in enumerate(after) if before[index : index + 1] != [text])
    return change.line + next(differing, len(after) - 1)


def edit_blocks(changes: Sequence[PromptChange], suites: Sequence[str]) -> Iterator[Block]:
    first = changes[0]
    cases = counted(sum(change.cases for change in changes), "case")
    growth = round(first.input_token_change or 0)
    tokens = f"{signed(growth)} input token{'' if abs(growth) == 1 else 's'} a case" if growth else ""
    yield line(Name(first.role), FileLine(first.path, changed_line(first, suites)), cases, tokens)
    yield Snippet(line_diff(first.before, first.after))


def untested_blocks(change: PromptChange) -> Iterator[Block]:
    what = "deleted" if not change.after else "changed" if change.before else "new"
    yield line(Name("no test", "warning"), FileLine(change.path, changed_line(change, ())), what)
    yield Snippet(line_diff(change.before, change.after))
