"""How the changes across the answers are told."""

from collections.abc import Iterator

from promptci.core.record import Record
from promptci.core.summary import AnswerChanges, Trait
from promptci.reports.blocks import Block, Name, line
from promptci.reports.text import quoted, signed
from promptci.support.strings import counted

_TRAITS: dict[Trait, str] = {
    "refusal": "a refusal",
    "cut_off": "a cut at `max_tokens`",
    "tool_call": "a tool call",
    "json": "the form of bare JSON",
    "code": "a code block",
    "heading": "a heading",
    "list": "a list",
    "table": "a table",
    "bold": "bold text",
    "link": "a link",
    "emoji": "an emoji",
}


def with_news(record: Record) -> list[AnswerChanges]:
    """One item for a section, or none."""
    changes = record.summary.answers
    return [changes] if changes and (changes.patterns or changes.length) else []


def change_blocks(changes: AnswerChanges) -> Iterator[Block]:
    differ = f"{changes.differing:,} of {changes.compared:,} differ"
    sampled = f"the counts are from {changes.read:,} of those" if changes.read < changes.differing else ""
    yield line(Name("What changed in the answers"), differ, sampled)
    for pattern in changes.patterns:
        what = _TRAITS[pattern.trait] if pattern.trait else quoted(pattern.phrase, 160)
        yield line(f"{'New in' if pattern.came else 'Gone from'} {counted(pattern.answers, 'answer')}: {what}")
    if length := changes.length:
        yield line(
            f"{'Longer' if length.after > length.before else 'Shorter'}: from {length.before:,.0f} to "
            f"{length.after:,.0f} characters on average ({signed(length.ratio or 0, ',.0%')})"
        )
