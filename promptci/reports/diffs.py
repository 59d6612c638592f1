"""The difference between two texts, by line or by word, and snippets cut to a size that can be read."""

import re
import textwrap
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from promptci.reports.blocks import Sign, Snippet
from promptci.reports.text import visible
from promptci.support.strings import UNSPACED, common_start, shorten

Part = tuple[Sign, str]
Hunk = tuple[list[str], list[str], list[str]]

_WORD = re.compile(rf'[^\S\n]*(?:[^\s{UNSPACED}"{{}}\[\],:]+[,:]?|\S)(?:\s*\n|\s*)|\s+')
"""With the space after it. A line's indentation belongs to its first word.

Where spaces are rare, as in Japanese or compact JSON, a character or a mark counts as a word.
"""
_HARD_TO_SEE = re.compile(r"[\s\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_SPACE_MARKS = {" ": "·", "\t": "→", "\n": "↵\n", "\r": "␍"}
_UNIFIED_HEADER = re.compile(r"--- (.*)\n\+\+\+ (.*)\n@@.*\n")
_LEAST_SHARED_WORDS = 3
"""A shorter run in common is chance, and showing it would chop both texts into scraps."""
_CONTEXT_WORDS = 8
_CONTEXT_LINES = 2
_LONG_LINE = 100
_MOST_MATCHED = 1500
"""Matching takes quadratic time, so in a longer stretch only runs of `_LONG_RUN` are found."""
_LONG_RUN = 8


def answer_diff(before: str, after: str) -> list[Part]:
    """Code and lists are read by the line, and prose by the word."""
    return (line_diff if "\n" in before.strip() and "\n" in after.strip() else word_diff)(before, after)


def word_diff(before: str, after: str) -> list[Part]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    parts: list[Part] = []
    keep = _CONTEXT_WORDS * (3 if len(after) < 3 * len(new) else 1)  # More of them, if they are single characters.
    for shared, removed, added in _hunks(old, new, None, _LEAST_SHARED_WORDS):
        parts += _context(shared, "", keep, first=not parts, last=not (removed or added))
        parts += _replacement("".join(removed), "".join(added))
    return [(sign, text.rstrip()) for sign, text in parts]


def line_diff(before: str, after: str) -> list[Part]:
    """Where a whole paragraph is one line, the change inside it is shown by word."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    parts: list[Part] = []
    for shared, removed, added in _hunks(old, new, "\n", 1):
        parts += _context(shared, "\n", _CONTEXT_LINES, first=not parts, last=not (removed or added))
        by_word = removed and added and max(map(len, (*removed, *added))) > _LONG_LINE
        parts += (word_diff if by_word else _replacement)("".join(removed), "".join(added))
    return [(sign, text.removesuffix("\n")) for sign, text in parts]


def changed_words(before: str, after: str) -> tuple[tuple[str, str], ...]:
    """The edit without its surroundings."""
    hunks = _hunks(_WORD.findall(before), _WORD.findall(after), None, 1)
    return tuple(("".join(removed), "".join(added)) for _, removed, added in hunks if removed or added)


def excerpt_snippet(excerpt: str) -> Snippet:
    """A check's excerpt is a part of the answer, or a unified diff."""
    if not (header := _UNIFIED_HEADER.match(excerpt)):
        return Snippet([(" ", excerpt)])
    parts: list[Part] = [("-", f"({header[1]})"), ("+", f"({header[2]})")]
    for text in excerpt[header.end() :].split("\n"):
        sign: Sign = "-" if text.startswith("-") else "+" if text.startswith("+") else " "
        parts.append((sign, "…" if text.startswith(("@@", "…")) else text[1:]))
    return Snippet(parts)


def _hunks(old: list[str], new: list[str], ending: str | None, least: int) -> Iterator[Hunk]:
    """Each stretch in common, with what was removed and added after it.

    The `ending` of a word or line is ignored, or the last one would differ whenever text is appended.
    It counts only if nothing else differs.
    """
    keys = [[piece.rstrip(ending) for piece in pieces] for pieces in (old, new)]
    runs = _shared_runs(old, new) if keys[0] == keys[1] else _shared_runs(*keys)
    shared: list[str] = []
    at_old = at_new = 0
    for i, j, size in (*(run for run in runs if run[2] >= least), (len(old), len(new), 0)):
        if shared or i > at_old or j > at_new:
            yield shared, old[at_old:i], new[at_new:j]
        shared, at_old, at_new = new[j : j + size], i + size, j + size


def _shared_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Where each starts in the old and the new, and its length."""
    start = common_start(old, new)
    end = common_start(old[start:][::-1], new[start:][::-1])
    middles = old[start : len(old) - end], new[start : len(new) - end]
    is_long = max(map(len, middles)) > _MOST_MATCHED
    inner = _long_runs(*middles) if is_long else SequenceMatcher(None, *middles).get_matching_blocks()
    return [
        (0, 0, start),
        *((start + i, start + j, size) for i, j, size in inner),
        (len(old) - end, len(new) - end, end),
    ]


def _long_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """In one pass: from each change, on to the nearest place where the texts meet again."""
    places = defaultdict(list)
    for at in range(len(old) - _LONG_RUN + 1):
        places[tuple(old[at : at + _LONG_RUN])].append(at)
    i = j = 0
    while j < len(new):
        found = places.get(tuple(new[j : j + _LONG_RUN]), [])
        if (nearest := bisect_left(found, i)) == len(found):
            j += 1
            continue
        i, size = found[nearest], _LONG_RUN
        while i + size < len(old) and j + size < len(new) and old[i + size] == new[j + size]:
            size += 1
        yield i, j, size
        i, j = i + size, j + size


def _context(shared: list[str], gap: str, keep: int, first: bool, last: bool) -> list[Part]:
    head, tail = shared[: 0 if first else keep], shared[len(shared) if last else -keep :]
    if len(shared) > len(head) + len(tail) + keep:
        shared = [*head, f"…{gap or ' '}", *tail]
    return [(" ", "".join(shared))] if shared else []


def _replacement(removed: str, added: str) -> list[Part]:
    if _HARD_TO_SEE.sub("", removed) == _HARD_TO_SEE.sub("", added):
        removed, added = (
            _HARD_TO_SEE.sub(lambda found: _SPACE_MARKS.get(found[0]) or ascii(found[0])[1:-1], text)
            for text in (removed, added)
        )
    both: list[Part] = [("-", removed), ("+", added)]
    return [part for part in both if part[1]]


def snippet_lines(snippet: Snippet, width: int, most: int) -> list[Part]:
    """Wrapped, and at most `most` lines. Parts share the room, so that a long removal cannot hide the addition."""
    share = max(most // max(sum(sign != " " for sign, _ in snippet.parts), 1), 4)
    lines: list[Part] = []
    for sign, text in snippet.parts:
        if len(lines) >= most:
            return [*lines, (" ", "… more differences")]
        wrapped = list(islice(_wrapped(visible(shorten(text, (share + 1) * width)), width), share + 1))
        if len(wrapped) > share:
            wrapped[share - 1 :] = [f"{wrapped[share - 1]} …"]
        lines += [(sign, piece) for piece in wrapped]
    return lines


def _wrapped(text: str, width: int) -> Iterator[str]:
    for whole in text.split("\n"):
        yield from [whole] if len(whole) <= width else textwrap.wrap(whole, width, break_on_hyphens=False)
