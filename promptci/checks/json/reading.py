"""Read an answer as strict JSON, or say exactly why it is not."""

import json
import re
from typing import Any, NoReturn

from promptci.checks.excerpts import Span, quoted
from promptci.support.strings import shorten

_WHITE_SPACE = " \t\n\r"
_FENCE = re.compile(r"(`{3,9}+|~{3,9}+)[ \t]*+(?:json\w*+)?(.*)\1", re.DOTALL | re.IGNORECASE)
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')


class NotJson(Exception):
    def __init__(self, found: str, span: Span) -> None:
        super().__init__(found)
        self.found, self.span = found, span


class _NotANumber(Exception):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise _NotANumber(name)


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def read_json(text: str, allow_fence: bool = False) -> Any:
    """Raises `NotJson`."""
    start, end = _trim(text, 0, len(text))
    if fence := _FENCE.fullmatch(text, start, end):
        if not allow_fence:
            raise NotJson("it is inside a code fence; `allow_fence: true` accepts that", (start, start))
        start, end = _trim(text, *fence.span(2))
    if start >= end:
        raise NotJson("it is empty", (0, 0))
    try:
        value, stop = _DECODER.raw_decode(text[:end], start)
    except _NotANumber as error:
        span = next(match.span() for match in _STRING_OR_CONSTANT.finditer(text, start) if match[1])
        raise NotJson(f"it has `{error}`, which JSON does not allow", span) from None
    except json.JSONDecodeError as error:
        raise _explain(text, start, end, error) from None
    except (RecursionError, ValueError):
        raise NotJson("it is nested too deeply, or has too long a number, to be read", (start, start)) from None
    if stop < end:
        raise NotJson(f"it has {_glimpse(text[stop:end])} after the JSON", (stop, end))
    return value


def _trim(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip(_WHITE_SPACE)), start + len(part.rstrip(_WHITE_SPACE))


def _explain(text: str, start: int, end: int, error: json.JSONDecodeError) -> NotJson:
    if error.pos == start and text[start] != '"':
        opening = re.compile(r"[{\[]|```").search(text, start)
        if opening is None:
            return NotJson(f"it starts with {_glimpse(text[start:end])}, which is not JSON", (start, start))
        if opening.start() == start:
            return NotJson("it has a code fence that is not closed at its end, or not marked as JSON", (start, end))
        what = "a code fence" if opening[0] == "```" else "the JSON"
        return NotJson(f"it has {_glimpse(text[start : opening.start()])} before {what}", (start, opening.end()))
    if error.pos >= end:
        return NotJson("it ends before the JSON is closed", (end, end))
    fault = error.msg.removesuffix(" at").removesuffix(" starting")
    return NotJson(f"{fault[0].lower()}{fault[1:]} at line {error.lineno}, column {error.colno}", (error.pos,) * 2)


def _glimpse(text: str) -> str:
    """The start of some stray text, with characters that cannot be seen spelled out."""
    shown = shorten(text.strip(_WHITE_SPACE), 40)
    return quoted("".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown))
