"""Read a judge's reply. An unclear one gives no verdict, because a guess could pass a bad answer."""

import math
import re

from msgspec import Struct

from promptci.core.case import Scale
from promptci.support.strings import shorten

_LONGEST_REASON = 500
_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_EMPHASIS = re.compile(r"\*+|^[ \t]*+(?:[#>-]+ +)?", re.MULTILINE)
_GRADE = r"(?P<grade>yes|no|-?(?:\d*+\.)?\d++(?: ?/ ?\d+)?)"
_LABEL = r"(?:final )?(?:verdict|score) ?:\s*+"
_LABELLED = re.compile(_LABEL + _GRADE + r"\b", re.IGNORECASE)
_CLOSING = re.compile(rf"(?:^|(?<=[.!] )){_LABEL}{_GRADE}[.!]?\Z", re.IGNORECASE | re.MULTILINE)
_OPENING = re.compile(rf"(?:{_LABEL})?{_GRADE}(?:[ \t]*(?:\n|\Z)|[.,:;!](?:\s|\Z)| ?[-–—] )", re.IGNORECASE)
_BARE_LAST_LINE = re.compile(r"^(?P<grade>YES|NO)\.?\Z", re.MULTILINE)
# In capitals or closing a clause, these words are a verdict. In "it gives no date" they are not.
_SPOKEN = re.compile(r"\b(?:YES|NO)\b|\b(?i:yes|no)(?=[ \t]*(?:[.,:;!?)/\"'\n]|\Z))")
_RESERVATION = re.compile(r"\A\s*(?:but|however)\b|(?:not|n't|fails to) meet", re.IGNORECASE)
_REASON_LABEL = re.compile(r"\breason ?:\s*", re.IGNORECASE)


class Ruling(Struct, frozen=True):
    score: float
    """YES is the top of the scale and NO its bottom, or 1 and 0 without a scale."""
    reason: str


def read_ruling(reply: str, scale: Scale | None) -> Ruling | None:
    """A verdict opens or closes the reply, and nothing else in the reply may contradict it."""
    text = (
        _EMPHASIS.sub("", _THINKING.sub("", reply).replace("\r\n", "\n").replace("−", "-")).strip().strip("`").strip()
    )
    opening, closing = _OPENING.match(text), _CLOSING.search(text)
    match = closing or opening or _BARE_LAST_LINE.search(text)
    if match is None:
        return None
    grade = match["grade"]
    reason = text[: match.start()] + text[match.end() :]
    if not grade.isalpha() and (not scale or (reason and not _LABELLED.match(match[0]))):
        return None  # A number that is no score, such as the list item "1. The answer...".
    others = _LABELLED.findall(text)
    if opening and opening["grade"].isalpha():
        others.append(opening["grade"])
    if not closing and grade.isalpha():
        # Above a closing verdict, a yes or no may be quoted from the answer. Otherwise it has to agree.
        others += _SPOKEN.findall(text) + (["no"] if _RESERVATION.search(reason) else [])
    low, high = scale or (0, 1)
    score = _score(grade, low, high)
    if score is None or any(_score(other, low, high) != score for other in others):
        return None
    return Ruling(score, shorten(" ".join(_REASON_LABEL.sub("", reason, count=1).split()), _LONGEST_REASON))


def _score(grade: str, low: float, high: float) -> float | None:
    if grade.isalpha():
        return float(high if grade.lower() == "yes" else low)
    points, _, out_of = grade.partition("/")
    score, top = float(points), float(out_of or high)
    if top != high:
        # "8/10" has a clear meaning only on a scale that starts at 0.
        if low or not 0 < top < math.inf:
            return None
        score = score * high / top
    return score if low <= score <= high else None
