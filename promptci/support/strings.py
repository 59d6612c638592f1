"""Small things that every layer does with text."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
"""For a character class: the scripts that put no space between words, such as Thai, Japanese and Chinese."""
_GAP = " … "
_ANCHOR = 30
_LOOKS_LIKE = {
    "'": "‘’ʼ",
    '"': "“”",
    "-": "\u2010\u2011",
    " ": "\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f",
    "": "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff",
}
_AS_READ = {ord(sign): plain for plain, signs in _LOOKS_LIKE.items() for sign in signs}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_text(value: object) -> str:
    """A value as it reaches the prompt: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def both_ends(text: str, limit: int) -> str:
    """A long text keeps its two ends, cut at white space so that no part of a secret is left behind."""
    if len(text) <= limit:
        return str(text)
    return text[: limit // 2].rpartition(" ")[0] + _GAP + text[-limit // 2 :].partition(" ")[2]


def cut_like(kept: str, text: str) -> str:
    """`text` without the middle that `both_ends` took out of `kept`, so that the two can be compared."""
    for gap in re.finditer(_GAP, kept):  # The answer may have had such dots of its own.
        start, end = kept[: gap.start()], kept[gap.end() :]
        left = len(start) if text.startswith(start) else len(text) - len(text.partition(start[-_ANCHOR:])[2])
        right = len(text) - len(end) if text.endswith(end) else text.rfind(end[:_ANCHOR])
        if right > left and not text.startswith(_GAP, left):
            return text[:left] + _GAP + text[right:]
    return text


def first_few(names: Iterable[str], total: int, most: int) -> str:
    """Such as "a, b and 3 more". Only the first `most` names are read, so `names` may be a costly generator."""
    more = f" and {total - most:,} more" if total > most else ""
    return ", ".join(islice(names, most)) + more


def encodable(text: str) -> str:
    """Escapes lone surrogates. JSON can spell them, but they cannot be written as UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def as_read(text: str) -> str:
    """As a reader sees it: with plain quotes, hyphens and spaces, and without the characters that do not show."""
    return text if text.isascii() else text.translate(_AS_READ)


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters, words or lines two texts share at their start."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)
