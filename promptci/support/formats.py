"""Read and write stored files. Each states its format's version, so that a newer one is refused and left alone."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from promptci.support.problems import Invalid, Place

T = TypeVar("T")


class Damaged(Exception):
    """The data is not in the format at all."""


class _Versioned(msgspec.Struct):
    version: int = 0


def refuse_newer(what: str, version: int, newest: int, hint: str = "upgrade promptci to read it") -> None:
    if version > newest:
        raise Invalid(f"{what} has format {version}, from a newer promptci", hint)


def decode_versioned(data: bytes, kind: type[T], newest: int, what: str, *, strict: bool = True) -> T:
    """Raises `Invalid` for a newer format, whatever its shape, and `Damaged` for anything else unreadable."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        refuse_newer(what, msgspec.json.decode(data, type=_Versioned, strict=strict).version, newest)
        return msgspec.json.decode(data, type=kind, strict=strict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Damaged(error) from None


def is_deeper(value: object, levels: int) -> bool:
    """Whether lists and mappings are nested more than that many levels deep."""
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(is_deeper(item, levels - 1) for item in items)


def read_lines(path: Path, kind: type[T], newest: int) -> Iterator[tuple[int, T | Damaged]]:
    """Each line's number with its content, or with why it cannot be read. A newer format raises `UsageError`."""
    for number, line in enumerate(path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if not line.strip():
            continue
        try:
            yield number, decode_versioned(line, kind, newest, "this file")
        except Damaged as damage:
            yield number, damage
        except Invalid as fault:
            raise fault.placed(Place(str(path), number)) from None


def require_replaceable(path: Path) -> None:
    """Raises `OSError` if `replace_file` would fail. Call it before paying for the answers that go in the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _temporary(path).touch()
    _temporary(path).unlink()


def replace_file(path: Path, data: bytes) -> None:
    """Atomic: the file has either its old content or all of the new, even if the process is killed."""
    try:
        _temporary(path).write_bytes(data)
        _temporary(path).replace(path)
    finally:
        _temporary(path).unlink(missing_ok=True)


def _temporary(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.tmp")
