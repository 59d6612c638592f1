"""The protocol of a repo's files, whether in a folder or in a git commit."""

import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from promptci.support.problems import Invalid

_FROM_WINDOWS = {"utf_16": "UTF-16", "cp1252": "Windows-1252"}


class Tree(Protocol):
    """Paths are relative to the repo's root, with forward slashes."""

    @property
    def root(self) -> Path:
        """The root of the user's working tree, even if this tree is a commit."""

    @property
    def commit(self) -> str | None:
        """None for the working tree."""

    @property
    def git_folder(self) -> Path:
        """Where to run git to reach the commit. A base that had to be fetched is in a temporary repository."""

    @property
    def paths(self) -> Collection[str]:
        """Every file that git does not ignore."""

    def read(self, path: str) -> bytes:
        """Raises `Invalid` if the file is missing, ignored, too large or outside the repo."""

    def glob(self, pattern: str) -> list[str]:
        """The paths that match, in order. `*` and `?` stay inside one folder, and `**` crosses folders."""


def beside(file: str, path: str) -> str:
    """Turn `path`, which is written in `file` and relative to it, into a path from the repo's root."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path))


def read_text(tree: Tree, path: str) -> str:
    return decode_text(path, tree.read(path))


def decode_as_saved(path: str, content: bytes) -> tuple[str, str]:
    """The text of a file that Excel or Notepad may have saved, and the name of its encoding."""
    try:
        return decode_text(path, content), "UTF-8"
    except Invalid:
        from charset_normalizer import from_bytes

        # Left to choose among all encodings, it takes short Western texts for Urdu or Chinese.
        if (found := from_bytes(content, cp_isolation=list(_FROM_WINDOWS), threshold=1).best()) is None:
            raise
        return decode_text(path, found.output()), _FROM_WINDOWS[found.encoding]


def decode_text(path: str, content: bytes) -> str:
    """A file's text, the same however its editor marks the encoding and ends its lines."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"`{path}` is not UTF-8 text (line {line})", "save it again as UTF-8") from None
    if "\0" in text:
        raise Invalid(f"`{path}` is not UTF-8 text: it may be UTF-16, or not text at all", "save it again as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
