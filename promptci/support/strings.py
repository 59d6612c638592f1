"""Small things that every layer does with text."""

from collections.abc import Iterable, Sequence
from itertools import islice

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


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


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
