"""Which files can affect a program, and whether they differ between the sides."""

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from promptci.support.digest import digest_bytes
from promptci.support.git import git, try_git
from promptci.support.problems import Invalid
from promptci.support.tree import Tree, beside

# promptci's own output: writing it must not count as a change to the program.
_OUR_FILES = re.compile(r"(^|/)(promptci-results|\.promptci)/|(promptci-|\.)baseline\.json$|\.ratings\.jsonl$")
_SNAPSHOTS = re.compile(r"(.*/)?snapshots/[^/.]+(?=[/.])")
_PATHS_PER_GIT_CALL = 500


class EveryFile:
    """What a suite with no `watch` depends on. The files are gone through once, however many suites ask."""

    def __init__(self, ids: Mapping[str, str]) -> None:
        self.ids = {path: name for path, name in ids.items() if not _OUR_FILES.search(path)}
        # Hashes are added up, so that those of one suite's snapshots can be taken out again.
        self._sums: Counter[str] = Counter()
        for path, name in self.ids.items():
            self._sums[_snapshots_in(path)] += int(digest_bytes(os.fsencode(f"{name} {path}")), 16)
        self._total = self._sums.total()

    def digest(self, suite: str) -> str:
        return hex(self._total - self._sums[_snapshots_of(suite)])


def _snapshots_of(suite: str) -> str:
    return beside(suite, f"snapshots/{posixpath.basename(suite).partition('.')[0]}")


def _snapshots_in(path: str) -> str:
    return found[0] if "snapshots/" in path and (found := _SNAPSHOTS.match(path)) else ""


def watched_files(tree: Tree, suite: str, globs: Sequence[str]) -> set[str]:
    """Globs are relative to the suite, and a folder stands for all that is in it. Raises `Invalid`."""
    from pathspec import GitIgnoreSpec

    snapshots = _snapshots_of(suite)
    paths = [path for path in tree.paths if not (_OUR_FILES.search(path) or _snapshots_in(path) == snapshots)]
    chosen: set[str] = set()
    for index, glob in enumerate(globs):
        pattern = beside(suite, glob.removeprefix("!"))
        try:
            matches = set(paths if pattern == "." else GitIgnoreSpec.from_lines([f"/{pattern}"]).match_files(paths))
        except ValueError:
            raise Invalid(f"`{glob}` is not a valid glob", "use `*`, `**`, `?` and `[...]`", (index,)) from None
        if glob.startswith("!"):
            chosen -= matches
        elif matches:
            chosen |= matches
        else:
            hint = f"it is read from the suite's folder, as `{pattern}`; files that git ignores do not count"
            raise Invalid(f"`watch` pattern `{glob}` matches no file", hint, (index,))
    if not chosen:
        raise Invalid("`watch` selects no file", "list the files that can affect the program, or remove `watch`")
    return chosen


def content_ids(tree: Tree) -> dict[str, str]:
    """Each file's blob id, which changes with its content. For most files, git knows it without reading them."""
    if tree.commit:
        entries = git(tree.git_folder, "ls-tree", "-r", "-z", "--full-tree", tree.commit)
        return {path: name for name, path in re.findall(r"(\w+)\t([^\0]+)\0", entries)}
    staged = try_git(tree.root, "ls-files", "-z", "--stage")
    if staged is None:
        return {path: _other_id(tree.root / path) for path in tree.paths}
    ids = {path: name for name, path in re.findall(r"(\w+) \d\t([^\0]+)\0", staged)}
    edited = git(tree.root, "diff-files", "-z", "--name-only", "--ignore-submodules=untracked").split("\0")
    unknown = sorted(path for path in {*edited, *(tree.paths - ids.keys())} if path in tree.paths)
    files = [path for path in unknown if (tree.root / path).is_file() and not (tree.root / path).is_symlink()]
    ids |= {path: _other_id(tree.root / path) for path in set(unknown).difference(files)}
    for start in range(0, len(files), _PATHS_PER_GIT_CALL):
        batch = files[start : start + _PATHS_PER_GIT_CALL]
        ids |= zip(batch, git(tree.root, "hash-object", "--", *batch).split(), strict=True)
    return {path: ids[path] for path in tree.paths}


def link_targets(tree: Tree, paths: set[str]) -> set[str]:
    """The files behind the symlinks among `paths`. Links are read in the working tree, for both sides."""
    links = [tree.root / path for path in paths if os.path.islink(tree.root / path)]
    targets = [posixpath.relpath(os.path.realpath(link), tree.root) for link in links]
    folders = tuple(f"{target}/" for target in targets)
    return {path for path in tree.paths if path in targets or path.startswith(folders)} if links else set()


def _other_id(path: Path) -> str:
    """An id where `git hash-object` cannot give one: for a symlink, a submodule, or a file outside any repo."""
    if path.is_symlink():  # `git hash-object` would follow it.
        target = os.fsencode(os.readlink(path))
        return hashlib.sha1(b"blob %d\0%b" % (len(target), target), usedforsecurity=False).hexdigest()
    if path.is_dir():  # A submodule with another commit checked out, or with edits.
        return digest_bytes(os.fsencode(f"{try_git(path, 'rev-parse', 'HEAD')}{try_git(path, 'diff', 'HEAD')}"))
    return digest_bytes(path.read_bytes()) if path.is_file() else ""
