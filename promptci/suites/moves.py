"""Follow suites that moved between base and head."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from promptci.support.git import git
from promptci.support.tree import Tree


def find_moves(base: Tree, gone: Collection[str], head: Tree, new: Collection[str]) -> dict[str, str]:
    """Each moved suite's base path, by its head path.

    Git compares copies, because the new file may be untracked and the base may be in another repository.
    """
    if not gone or not new:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        for side, tree, paths in (("a", base, gone), ("b", head, new)):
            for path in paths:
                copy = Path(scratch, side, path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(tree.read(path))
        arguments = ("--no-index", "--find-renames", "-l0", "--name-status", "--diff-filter=R", "-z", "a", "b")
        fields = git(Path(scratch), "diff", *arguments, accept=1).split("\0")
    return {after[2:]: before[2:] for before, after in zip(fields[1::3], fields[2::3], strict=True)}
