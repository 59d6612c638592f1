"""Small things that every layer does with text."""

from collections.abc import Iterable, Sequence
from itertools import islice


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


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters, words or lines two texts share at their start."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)
