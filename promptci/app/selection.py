"""Which suites the user's paths select, and what to say when they select none."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from promptci.app.repository import Repo
from promptci.suites.discovery import discover, is_under
from promptci.suites.moves import find_moves
from promptci.support.git import try_git
from promptci.support.problems import Invalid, Problem, UsageError
from promptci.support.tree import Tree

_SUITE_HINT = "a suite is a file named *.promptci.yaml; `promptci init` writes one"


def require_suites(repo: Repo, found: Sequence[str]) -> None:
    if empty := [path for path in repo.selection if not any(is_under(suite, path) for suite in found)]:
        raise UsageError(*(_nothing_at(repo, path) for path in empty))
    if not found:
        raise UsageError(Problem("no suites were found", _SUITE_HINT))


def refuse_paths_left_behind(repo: Repo, base: Tree, head_paths: Sequence[str], base_paths: Sequence[str]) -> None:
    """Deleting a path's last suite is allowed. One that moved away would be taken for deleted, and go untested."""
    for path in repo.selection:
        if not any(is_under(suite, path) for suite in head_paths):
            gone = [suite for suite in base_paths if is_under(suite, path) and suite not in repo.tree.paths]
            new = [suite for suite in discover(repo.tree, ()) if suite not in base.paths and suite not in head_paths]
            for after, before in find_moves(base, gone, repo.tree, new).items():
                raise Invalid(f"`{path}` selects nothing, now that `{before}` is `{after}`", "name the new path")


def _nothing_at(repo: Repo, path: str) -> Problem:
    if not (repo.root / path).exists():
        return Problem(f"there is no `{path}`", _what_was_meant(repo, path))
    if (repo.root / path).is_file():
        return Problem(f"`{path}` is ignored by git", "a suite has to be a file that can be committed")
    return Problem(f"no suites were found in `{path}`", _SUITE_HINT)


def _what_was_meant(repo: Repo, path: str) -> str:
    name = Path(path).name
    if try_git(repo.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{path}^{{commit}}"):
        return f"to compare with that branch or commit, use `promptci compare --base {path}`"
    if near := get_close_matches(path, discover(repo.tree, ()), 1):
        return f"did you mean `{os.path.relpath(repo.root / near[0], repo.options.folder)}`?"
    return "check the path" if "." in name else f"check the path, or choose tests by name with `-k {name}`"
