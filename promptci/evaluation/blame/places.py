"""From an edit in a prompt as it was sent, back to the line where it was written.

Templates, YAML and front matter all move and alter text, so lines are matched by the words that they hold.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from promptci.core.blame import Edit
from promptci.core.case import Case, Source
from promptci.core.request import Message, Model
from promptci.evaluation.blame.variants import ABSENT, Piece, aligned
from promptci.support.strings import both_ends

Read = Callable[[str], str]
"""Gives the text of one of the head's files."""
Words = set[str]

_LONGEST_EDIT = 1000
_SETTINGS = ("settings", "tools", "output_schema")
_AS_IN_A_SUITE = {"later": "turns", "results": "returns"}


def placed(pieces: Sequence[Piece], base: Case, head: Case, read: Read) -> Edit:
    olds, news = [_shown(each, each.before) for each in pieces], [_shown(each, each.after) for each in pieces]
    at = next((at for at, old in enumerate(olds) if old.strip() != news[at].strip()), 0)
    path, line = _place(pieces[at], _words(olds[at]), _words(news[at]), base, head, read)
    before, after = (both_ends("\n".join(filter(None, texts)), _LONGEST_EDIT) for texts in (olds, news))
    return Edit(path, line, before, after)


def _place(piece: Piece, old: Words, new: Words, base: Case, head: Case, read: Read) -> tuple[str, int]:
    if isinstance(piece.after, Model):
        return head.suite, _line_of(new, read(head.suite), 1)

    def fit(was: str, now: str) -> float:
        """The words that came and went count most."""
        before, after = _words(was), _words(now)
        moved = _held(new - old, after - before) + _held(old - new, before - after)
        return 2 * moved + _held(new, after) + _held(old, before)

    changed = [each for each in _changed_lines(base, head) if piece.slot[0] != "text" or each[0].role not in _SETTINGS]
    best = max(changed, key=lambda each: (fit(each[1], each[2]), -abs(each[3] - piece.offset)), default=None)
    in_vars = fit(str(base.vars), str(head.vars)) if base.vars != head.vars else 0
    if best is None or fit(best[1], best[2]) <= in_vars:
        return head.path, head.line
    source, _, now, offset = best
    # What is left of the line without its variables' values, or the line that stands where one was removed.
    words = new & _words(now) or _words(source.text.split("\n")[offset])
    return source.path, _line_of(words, read(source.path), source.line + offset)


def _changed_lines(base: Case, head: Case) -> Iterator[tuple[Source, str, str, int]]:
    """Each with its old text, its new text, and how far down the head's source it is."""
    written = {source.role: source.text for source in base.sources}
    for source in head.sources:
        at, last = 0, source.text.count("\n")
        for was, now in aligned(
            *(f"{text}\n".splitlines(True) for text in (written.get(source.role, ""), source.text))
        ):
            if was != now:
                yield source, was, now, min(at, last)
            at += now.count("\n")


def _line_of(words: Words, file: str, near: int) -> int:
    """Of the lines that hold the most of these words, the nearest."""
    lines = [len(words & _words(line)) for line in file.split("\n")]
    return max(range(1, len(lines) + 1), key=lambda number: (lines[number - 1], -abs(number - near)))


def _words(text: str) -> Words:
    return set(re.findall(r"\w+|[^\w\s\"':,.]", text))


def _held(wanted: Words, present: Words) -> float:
    """The share of the wanted words that are present. Of two lines with the same share, the shorter is ahead."""
    return len(wanted & present) / (len(wanted) + len(present) / 100 or 1)


def _shown(piece: Piece, value: Any) -> str:
    kind, name = piece.slot
    if value is ABSENT or value is None or value == ():
        return ""
    if kind == "text":
        return str(value).strip("\n").removeprefix(" ")
    if isinstance(value, Message):
        return value.plain()
    if name == "messages":
        return "\n".join(f"{turn.role}: {turn.plain()}" for turn in value)
    text = value.id if isinstance(value, Model) else json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    return f"{_AS_IN_A_SUITE.get(name, name)}: {text}"
