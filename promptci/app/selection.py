"""Which suites the user's paths select, and what to say when they select none."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from promptci.app.repository import Repo
from promptci.suites.config import CONFIG_PATH, Config
from promptci.suites.discovery import discover, is_another_tools, is_under, listed_suites, matching, other_suites
from promptci.suites.moves import find_moves
from promptci.suites.project import load_project
from promptci.suites.suite import Overrides
from promptci.support.git import try_git
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.strings import first_few
from promptci.support.tree import Tree

_SUITE_HINT = "a suite is a file named *.promptci.yaml; `promptci init` sets one up, or `promptci draft PROMPT_FILE`"
_HOW_TO_COUNT = f"list them under `suites:` in {CONFIG_PATH}"
_NAMED = 5


def require_suites(repo: Repo, found: Sequence[str]) -> None:
    if empty := [path for path in repo.selection if not any(is_under(suite, path) for suite in found)]:
        raise UsageError(*(_nothing_at(repo, path) for path in empty))
    if not found:
        raise UsageError(Problem("no suites were found", " ".join(left_out(repo)) or _SUITE_HINT))


def require_listed(repo: Repo) -> None:
    """A suite that was renamed or mistyped would otherwise stop running, unseen."""
    if missing := [entry for entry in repo.config.suites or () if not listed_suites(repo.tree, entry)]:
        hint = "correct it or remove it; paths start at the repo's root"
        message = "`{}`, under `suites`, matches no suite".format
        raise UsageError(*(Problem(message(entry), hint, Place(CONFIG_PATH)) for entry in missing))


def left_out(repo: Repo) -> list[str]:
    """Notices of what the repo seems to have meant to be tested, and is not."""
    notices = [
        f"`{entry}`, under `prompts` in {CONFIG_PATH}, matches no file."
        for entry in repo.config.prompts
        if not matching(repo.tree, entry)
    ]
    others = other_suites(repo.tree)
    if idle := others and sorted(set(others).difference(repo.suites_under(), repo.suites_under(repo.selection))):
        notices.append(f"Tests that are not run: {first_few(idle, len(idle), _NAMED)}. To run them, {_HOW_TO_COUNT}.")
    return notices


def both_sides(repo: Repo, base: Tree, base_config: Config) -> tuple[list[str], list[str], list[str]]:
    """The head's suites, the base's, and those among them that count for the last time.

    Which of another tool's tests count can differ between the sides, though their files are on both. One that starts
    to count is compared with its base, and is not paid for as new. One that stops only because the change adds the
    first suite of ours is compared once more, so that it cannot be switched off by the way.
    """
    head_paths, base_paths = repo.suites_under(repo.selection), discover(base, repo.selection, base_config.suites)
    if head_paths == base_paths:
        return head_paths, base_paths, []
    base_paths += [path for path in head_paths if path not in base_paths and is_another_tools(base, path)]
    dropped = [path for path in base_paths if path not in head_paths and is_another_tools(repo.tree, path)]
    last = []
    if repo.config.suites is None and base_config.suites is None:
        workspace = repo.workspace(repo.tree, repo.config)
        last = list(load_project(dropped, workspace, repo.config, Overrides(repo.options.model)).suites)
    return sorted(head_paths + last), sorted(base_paths), last


def last_time_notice(paths: Sequence[str]) -> str:
    names = first_few(paths, len(paths), _NAMED)
    return f"This change adds a suite of promptci's own, so these stop running: {names}. To keep them, {_HOW_TO_COUNT}."


def refuse_paths_left_behind(repo: Repo, base: Tree, head_paths: Sequence[str], base_paths: Sequence[str]) -> None:
    """Deleting a path's last suite is allowed. One that moved away would be taken for deleted, and go untested."""
    for path in repo.selection:
        if not any(is_under(suite, path) for suite in head_paths):
            gone = [suite for suite in base_paths if is_under(suite, path) and suite not in repo.tree.paths]
            new = [suite for suite in repo.suites_under() if suite not in base.paths and suite not in head_paths]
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
    if near := get_close_matches(path, repo.suites_under(), 1):
        return f"did you mean `{os.path.relpath(repo.root / near[0], repo.options.folder)}`?"
    return "check the path" if "." in name else f"check the path, or choose tests by name with `-k {name}`"
