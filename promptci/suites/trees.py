"""The two trees that suites are read from: a folder and a git commit."""

import os
import subprocess
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from promptci.errors import Invalid
from promptci.git import GIT, git, try_git
from promptci.tree import beside

MAX_FILE_BYTES = 64 * 1024 * 1024
_MAX_LINKS = 16
_NEVER_SEARCHED = ("node_modules", "__pycache__", "site-packages")


def _outside(path: str) -> Invalid:
    return Invalid(f"`{path}` is outside the repository", "a suite reads only the repository's own files")


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Invalid(f"`{path}` is larger than {MAX_FILE_BYTES >> 20} MiB", "split it into several files")


class FolderTree:
    commit = None

    def __init__(self, root: Path) -> None:
        self.root = self.git_folder = root.resolve()

    @cached_property
    def paths(self) -> Collection[str]:
        tagged = try_git(self.root, "ls-files", "-z", "-t", "--cached", "--others", "--deleted", "--exclude-standard")
        if tagged is None:
            return self._walk()
        entries = tagged.split("\0")[:-1]
        return {entry[2:] for entry in entries} - {entry[2:] for entry in entries if entry[0] == "R"}

    def _walk(self) -> set[str]:
        found = set()
        for folder, children, files in os.walk(self.root):
            children[:] = [name for name in children if not name.startswith(".") and name not in _NEVER_SEARCHED]
            prefix = Path(folder).relative_to(self.root)
            found |= {(prefix / name).as_posix() for name in files if not name.startswith(".env")}
        return found

    def read(self, path: str) -> bytes:
        try:
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(self.root):
                raise _outside(path)
            if not real.is_file():
                raise Invalid(f"there is no file `{path}`", "paths are relative to the suite's folder")
            if real.relative_to(self.root).as_posix() not in self.paths:
                raise Invalid(f"`{path}` is ignored by git, so a suite may not read it", "use a file that is committed")
            _check_size(path, real.stat().st_size)
            return real.read_bytes()
        except (OSError, ValueError) as error:
            raise Invalid(f"cannot read `{path}`: {error}", "check its name and permissions") from None


class CommitTree:
    """Reads blobs straight from git: nothing is checked out, and `export-ignore` hides nothing."""

    def __init__(self, root: Path, commit: str, git_folder: Path | None = None) -> None:
        self.root = root.resolve()
        self.commit = commit
        self.git_folder = git_folder or self.root
        self._reader: subprocess.Popen[bytes] | None = None

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each path's `mode type id`."""
        listing = git(self.git_folder, "ls-tree", "-r", "-z", "--full-tree", self.commit)
        return {path: entry for entry, _, path in (line.partition("\t") for line in listing.split("\0")[:-1])}

    @property
    def paths(self) -> Collection[str]:
        return self._entries.keys()

    def read(self, path: str) -> bytes:
        real = self._follow_links(path)
        if real.startswith(("../", "/")):
            raise _outside(path)
        if " blob " not in self._entries.get(real, ""):
            raise Invalid(f"there is no file `{path}`", "paths are relative to the suite's folder")
        return self._blob(real)

    def _follow_links(self, path: str) -> str:
        for _ in range(_MAX_LINKS):
            parts = path.split("/")
            prefixes = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
            link = next((prefix for prefix in prefixes if self._entries.get(prefix, "").startswith("120000")), None)
            if link is None:
                break
            path = beside(link, os.fsdecode(self._blob(link)) + path.removeprefix(link))
        return path

    def _blob(self, path: str) -> bytes:
        if self._reader is None:
            self._reader = subprocess.Popen(
                [*GIT, "cat-file", "--batch"], cwd=self.git_folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        ask, answer = self._reader.stdin, self._reader.stdout
        assert ask
        assert answer
        ask.write(self._entries[path].split()[2].encode() + b"\n")
        ask.flush()
        header = answer.readline().split()
        if len(header) != 3:
            raise OSError(f"git does not have `{path}` of commit {self.commit}; fetch that commit in full")
        size = int(header[2])
        if size > MAX_FILE_BYTES:
            self.close()
        _check_size(path, size)
        return answer.read(size + 1)[:-1]

    def close(self) -> None:
        if self._reader:
            with self._reader:
                self._reader.kill()
            self._reader = None
