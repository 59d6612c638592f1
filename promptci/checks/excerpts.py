"""Pieces of text that are short enough for a report."""

import json
from collections.abc import Sequence
from typing import Any

from promptci.support.strings import first_few, shorten

Span = tuple[int, int]
"""The start and end of a part of a text."""

_CONTEXT = 60
_LONGEST_PART = 200
_MOST_LISTED = 10


def quoted(text: str) -> str:
    """On one line, between backticks."""
    return "`" + shorten(text).replace("\n", "\\n") + "`"


def listed(texts: Sequence[str]) -> str:
    return first_few(map(quoted, texts), len(texts), _MOST_LISTED)


def around(text: str, span: Span) -> str:
    """A part of a text, with a little of what comes before and after it."""
    start = max(span[0] - _CONTEXT, 0)
    end = min(span[1], span[0] + _LONGEST_PART) + _CONTEXT
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
