"""The two trees that suites are read from: a folder and a git commit. The same rules guard both."""

import hashlib
import os
import posixpath
import re
import subprocess
from bisect import bisect_left
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from promptci.support.git import GIT, git, try_git
from promptci.support.limits import MAX_FILE_BYTES
from promptci.support.problems import Invalid, suggest

_MAX_LINKS = 16
_NEVER_SEARCHED = ("node_modules", "__pycache__", "site-packages")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\noid sha256:([0-9a-f]{64})\r?\n")
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _outside(path: str) -> Invalid:
    hint = "a suite reads only the repository's own files, by relative paths and links"
    return Invalid(f"`{path}` is outside the repository", hint)


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Invalid(f"`{path}` is larger than {MAX_FILE_BYTES >> 20} MiB", "split it into several files")


class _Tree:
    @property
    def paths(self) -> Collection[str]:
        raise NotImplementedError

    def _link_target(self, path: str) -> str | None:
        raise NotImplementedError

    def _content(self, path: str) -> bytes:
        raise NotImplementedError

    def read(self, path: str) -> bytes:
        real = self._follow_links(path)
        if ".git" in real.lower().split("/"):
            raise Invalid(f"`{path}` is inside `.git`, so a suite may not read it", "use a file that is committed")
        if real not in self.paths:
            raise self._missing(real)
        return self._content(real)

    def glob(self, pattern: str) -> list[str]:
        parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
        matches = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.DOTALL).fullmatch
        # Try only the paths that start with the text before the first wildcard, which is quick in a large repo.
        ordered = self._ordered
        first, last = bisect_left(ordered, parts[0]), bisect_left(ordered, parts[0] + "\U0010ffff")
        return [path for path in ordered[first:last] if matches(path)]

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(self.paths)

    def _follow_links(self, path: str) -> str:
        real, ahead, links = "", _steps(path, path), 0
        while ahead:
            step = ahead.pop()
            if step == "..":
                if not real:
                    raise _outside(path)
                real = posixpath.dirname(real)
            elif (here := f"{real}/{step}" if real else step) in self.paths and (target := self._link_target(here)):
                if (links := links + 1) > _MAX_LINKS:
                    raise Invalid(f"`{path}` is a link that leads back to itself", "point it at a file")
                ahead += _steps(target, path)
            else:
                real = here
        return real

    def _missing(self, path: str) -> Invalid:
        hint = "paths are relative to the file that names them"
        if "\\" in path:
            hint = "write paths with `/`"
        elif self.glob(f"{path}/**"):
            hint = "that is a folder: name a file in it"
        elif (nearest := suggest(path, self.glob(posixpath.join(posixpath.dirname(path), "*"))[:200])).endswith("?"):
            hint = nearest
        return Invalid(f"there is no file `{path}`", hint)


def _steps(path: str, asked: str) -> list[str]:
    """The path's parts, last first. An absolute path is refused even inside the repo: it fits only one machine."""
    if path.startswith("/"):
        raise _outside(asked)
    return [step for step in reversed(path.split("/")) if step not in ("", ".")]


class FolderTree(_Tree):
    commit = None

    def __init__(self, root: Path, leaving_out: Collection[str] = ()) -> None:
        self.root = self.git_folder = root.resolve()
        self._left_out = set(leaving_out)

    @cached_property
    def paths(self) -> Collection[str]:
        tagged = try_git(self.root, "ls-files", "-z", "-t", "--cached", "--others", "--deleted", "--exclude-standard")
        if tagged is None:
            return self._walk() - self._left_out
        entries = tagged.split("\0")[:-1]
        return {entry[2:] for entry in entries} - {entry[2:] for entry in entries if entry[0] == "R"} - self._left_out

    def _walk(self) -> set[str]:
        found = set()
        for folder, children, files in os.walk(self.root):
            children[:] = [name for name in children if not name.startswith(".") and name not in _NEVER_SEARCHED]
            links = [name for name in children if os.path.islink(os.path.join(folder, name))]
            prefix = Path(folder).relative_to(self.root)
            found |= {(prefix / name).as_posix() for name in files + links if not name.startswith(".env")}
        return found

    def _link_target(self, path: str) -> str | None:
        file = os.path.join(self.root, path)
        return os.readlink(file) if os.path.islink(file) else None

    def _missing(self, path: str) -> Invalid:
        if os.path.isfile(os.path.join(self.root, path)):
            message = f"`{path}` is ignored by git or is in a submodule, so a suite may not read it"
            return Invalid(message, "use a file that can be committed to this repository")
        return super()._missing(path)

    def _content(self, path: str) -> bytes:
        file = self.root / path
        try:
            # A committed folder may have been replaced by a link that git ignores.
            if file.resolve() != file:
                raise _outside(path)
            if not file.is_file():
                raise self._missing(path)
            _check_size(path, file.stat().st_size)
            content = file.read_bytes()
        except OSError as error:
            raise Invalid(f"cannot read `{path}`: {error.strerror}", "check its permissions") from None
        if _LFS_POINTER.match(content):
            raise Invalid(f"`{path}` is only a Git LFS pointer", "run `git lfs pull`, or check out with `lfs: true`")
        return content


class EditedTree(FolderTree):
    """The working tree as it would be with some files changed or added."""

    def __init__(self, tree: FolderTree, contents: Mapping[str, bytes]) -> None:
        super().__init__(tree.root)
        self._contents = contents
        self.paths = {*tree.paths, *contents}

    def read(self, path: str) -> bytes:
        return self._contents.get(path) or super().read(path)


class CommitTree(_Tree):
    """Reads blobs straight from git: nothing is checked out, and `export-ignore` hides nothing."""

    def __init__(self, root: Path, commit: str, git_folder: Path | None = None) -> None:
        self.root = root.resolve()
        self.commit = commit
        self.git_folder = git_folder or self.root
        self._folder = FolderTree(root)
        self._reader: subprocess.Popen[bytes] | None = None

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each path's `mode type id`."""
        listing = git(self.git_folder, "ls-tree", "-r", "-z", "--full-tree", self.commit)
        return {path: entry for entry, _, path in (line.partition("\t") for line in listing.split("\0")[:-1])}

    @property
    def paths(self) -> Collection[str]:
        return self._entries.keys()

    def _link_target(self, path: str) -> str | None:
        return os.fsdecode(self._content(path)) if self._entries[path].startswith("120000") else None

    def _content(self, path: str) -> bytes:
        if " blob " not in self._entries[path]:
            raise self._missing(path)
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
        content = answer.read(size + 1)[:-1]
        return self._large_file(path, pointer[1].decode()) if (pointer := _LFS_POINTER.match(content)) else content

    def _large_file(self, path: str, sha256: str) -> bytes:
        """A commit holds only a pointer to a file in Git LFS. The working tree may have the same content."""
        content = self._folder.read(path) if path in self._folder.paths else b""
        if hashlib.sha256(content).hexdigest() != sha256:
            raise Invalid(f"this version of `{path}` is in Git LFS, and is not checked out", "commit it to git itself")
        return content

    def close(self) -> None:
        if self._reader:
            with self._reader:
                self._reader.kill()
            self._reader = None
