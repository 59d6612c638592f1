"""Where the files that promptci writes for users to commit go: snapshots and ratings."""

import os
import posixpath
import re
from pathlib import Path

from promptci.support.digest import digest
from promptci.support.git import try_git
from promptci.support.problems import Invalid
from promptci.support.tree import Tree

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")


def suite_stem(suite: str) -> str:
    """`support` for `evals/support.promptci.yaml`."""
    return re.sub(r"(\.promptci)?\.ya?ml$", "", posixpath.basename(suite))


def default_snapshot(suite: str, test: str, extension: str) -> str:
    """Relative to the suite. Two tests never share a name, even where the file system ignores case."""
    name = _UNSAFE.sub("_", test).lower().strip("._")[:60]
    if name != test:
        name = f"{name}-{digest(test)[:6]}".lstrip("-")
    return f"snapshots/{suite_stem(suite)}/{name}.{extension}"


def for_model(path: str, model_id: str) -> str:
    stem, extension = posixpath.splitext(path)
    return f"{stem}@{_UNSAFE.sub('_', model_id)}{extension}"


def is_absent(tree: Tree, path: str) -> bool:
    """Whether a file is just not there yet. One that is ignored or outside the repo is a mistake to report."""
    if path in tree.paths or path.startswith(("../", "/")) or "\0" in path:
        return False
    return tree.commit is not None or not os.path.lexists(tree.root / path)


def writable(tree: Tree, path: str) -> Path:
    """The path to write to, with symlinks resolved. Raises `Invalid` unless a suite could then read the file."""
    if "\0" in path:
        raise Invalid(f"`{path}` holds a NUL character", "remove it")
    real = Path(os.path.realpath(tree.root / path))
    if not real.is_relative_to(tree.root) or ".git" in (part.lower() for part in real.relative_to(tree.root).parts):
        raise Invalid(f"`{path}` is outside the repository's files", "choose a path that can be committed")
    inside = real.relative_to(tree.root).as_posix()
    if inside not in tree.paths and try_git(tree.root, "check-ignore", "--quiet", "--", inside) is not None:
        raise Invalid(f"`{path}` is ignored by git, so it could not be committed", "change the path, or .gitignore")
    return real
