"""JSON Lines in which every line states its format's version."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from promptci.errors import Place, Problem, UsageError


class Versioned(msgspec.Struct):
    version: int


T = TypeVar("T", bound=Versioned)


def read_lines(path: Path, kind: type[T], newest: int) -> Iterator[tuple[int, T | str]]:
    """Each line's number with its content, or with why it cannot be read. A newer version raises `UsageError`."""
    for number, text in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if not text.strip():
            continue
        try:
            if (version := msgspec.json.decode(text, type=Versioned).version) > newest:
                message = f"this file has format {version}, from a newer promptci"
                raise UsageError(Problem(message, "upgrade promptci to use it", Place(str(path), number)))
            yield number, msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            yield number, str(error)
