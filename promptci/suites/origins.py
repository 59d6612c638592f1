"""Where a value was written. Positions are looked up on demand, because most are never shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from msgspec import Struct

from promptci.support.problems import Invalid, KeyPath, Place
from promptci.support.yaml_reader import Document


class Origin(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def line(self) -> int: ...

    def under(self, *keys: str | int) -> "Origin":
        """The origin of a part of the value, or the nearest one that the file has."""

    def place(self) -> Place: ...


class Line(Struct, frozen=True, gc=False):
    """A whole line, such as a dataset's row. All parts of the value have the same place."""

    path: str
    line: int

    def under(self, *keys: str | int) -> "Line":
        return self

    def place(self) -> Place:
        return Place(self.path, self.line, 1)


class Key(Struct, frozen=True, gc=False):
    """The value that `keys` lead to in a YAML document."""

    document: Document
    keys: KeyPath = ()

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def line(self) -> int:
        return self.document.position(self.keys)[0]

    def under(self, *keys: str | int) -> "Key":
        return Key(self.document, self.keys + keys)

    def place(self) -> Place:
        return self.document.locate(self.keys)


class InvalidAt(Invalid):
    """A fault that names its own origin, wherever it is caught."""

    def __init__(self, origin: Origin, message: str, hint: str, at: KeyPath = ()) -> None:
        super().__init__(message, hint, at)
        self.origin = origin


@contextmanager
def blamed_on(origin: Origin) -> Iterator[None]:
    """Faults raised inside are in the value that was written at `origin`."""
    try:
        yield
    except Invalid as fault:
        raise InvalidAt(origin, fault.message, fault.hint, fault.at) from None
