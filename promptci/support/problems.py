"""Bad input: what is wrong, where it was written, and what to do about it."""

import difflib
from collections.abc import Iterable

from msgspec import Struct

FILE_HINT = "check the path, its permissions and the free disk space"

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside a file."""


class Place(Struct, frozen=True):
    """A position in a file. Lines and columns count from 1, and 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0
    source: str = ""
    """The text of that line."""

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line, self.column) if part)


class Problem(Struct, frozen=True):
    """One thing that the user has to fix, with the next step."""

    message: str
    hint: str = ""
    place: Place | None = None

    def __str__(self) -> str:
        text = f"{self.place}: {self.message}" if self.place else self.message
        return f"{text} ({self.hint})" if self.hint else text


class UsageError(Exception):
    """Bad usage, a bad suite or bad configuration: exit 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class Invalid(UsageError):
    """A bad value, raised by code that does not know where it was written.

    The suite reader catches it and adds the place. `at` is the path to the wrong part, relative to
    the value that the raising code was given.
    """

    def __init__(self, message: str, hint: str = "", at: KeyPath = ()) -> None:
        super().__init__(Problem(message, hint))
        self.message, self.hint, self.at = message, hint, at

    def placed(self, place: Place) -> UsageError:
        return UsageError(Problem(self.message, self.hint, place))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or all of them."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"did you mean `{nearest[0]}`?"
    return f"choose from: {', '.join(known)}" if known else ""
