"""The user's repo: its root, its configuration, its suites, and the commit to compare with."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptci.app.environment import dotenvs_above, local_environment
from promptci.app.options import Options
from promptci.core.record import Revision
from promptci.core.request import DEFAULT_TIMEOUT
from promptci.providers.endpoints import resolve_model
from promptci.reports.text import for_log
from promptci.suites.config import Config, load_config
from promptci.suites.discovery import discover
from promptci.suites.project import Project, load_project
from promptci.suites.readers.skill import evals_for
from promptci.suites.suite import Overrides
from promptci.support.git import git, try_git
from promptci.support.problems import Invalid, Problem, UsageError
from promptci.support.redaction import Redactor
from promptci.support.tree import Tree
from promptci.support.trees import FolderTree
from promptci.workspace.workspace import Workspace, slots_for_programs

WORKING_TREE = Revision("working tree")
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


@dataclass(frozen=True, kw_only=True)
class Repo:
    """A working tree, opened with the user's options. Plans are made from it."""

    options: Options
    environ: Mapping[str, str]
    tree: FolderTree
    selection: Sequence[str]
    """The paths that the user named, from the root."""
    config: Config
    redactor: Redactor
    program_slots: asyncio.Semaphore
    """Limits the programs that run at once, on both sides together."""
    cleanup: ExitStack
    """Ends the processes, checkouts and connections that were opened for this repo."""

    @property
    def root(self) -> Path:
        return self.tree.root

    def suites_under(self, selection: Sequence[str] = ()) -> list[str]:
        """The working tree's, by path."""
        return discover(self.tree, selection, self.config.suites)

    def load_suites(self, paths: Sequence[str], problems: Sequence[Problem] = ()) -> Project:
        """The working tree's. Raises `UsageError` with `problems` and with every problem in every suite."""
        overrides = Overrides(self.options.model, self.options.update_snapshots)
        if overrides.model:
            resolve_model(overrides.model, self.config.endpoints)  # Or each suite would report the one bad flag.
        for settings in dotenvs_above(self.root, paths):
            self.redactor.add_variables(settings)
        project = load_project(paths, self.workspace(self.tree, self.config), self.config, overrides)
        if problems := [*problems, *(problem for found in project.problems.values() for problem in found)]:
            raise UsageError(*problems)
        return project

    def workspace(self, tree: Tree, config: Config) -> Workspace:
        workspace = Workspace(
            tree,
            self.environ,
            self.options.timeout or DEFAULT_TIMEOUT,
            endpoints=config.endpoints,
            require_pinned=self.options.require_pinned and tree is self.tree,
            program_slots=self.program_slots,
            concurrency=self.options.concurrency,
            redactor=self.redactor,
            log=lambda text: print(for_log(text), file=sys.stderr),
        )
        return self.cleanup.enter_context(closing(workspace))

    def with_options(self, **changes: Any) -> "Repo":
        return replace(self, options=replace(self.options, **changes))


@contextmanager
def open_repo(options: Options, environ: Mapping[str, str]) -> Iterator[Repo]:
    """A `UsageError` leaves the block with no secret in it."""
    redactor = Redactor(environ)
    try:
        with ExitStack() as cleanup:
            root, selection = find_root(options)
            tree = FolderTree(root)
            yield Repo(
                options=options,
                environ=environ,
                tree=tree,
                selection=[evals_for(tree, path) for path in selection],
                config=read_config(tree, environ, redactor),
                redactor=redactor,
                program_slots=slots_for_programs(options.concurrency),
                cleanup=cleanup,
            )
    except UsageError as error:
        raise UsageError(*map(redactor.problem, error.problems)) from None


@contextmanager
def open_local_repo(options: Options) -> Iterator[Repo]:
    """With the settings in `.env`. The action does not read those, since a pull request could set them."""
    with local_environment(options.folder) as environ, open_repo(options, environ) as repo:
        yield repo


def read_config(tree: Tree, environ: Mapping[str, str], redactor: Redactor) -> Config:
    """Also teaches the redactor the secrets that the configuration names."""
    config = load_config(tree, environ)
    for endpoint in config.endpoints.values():
        redactor.add_endpoint(endpoint)
    return config


def find_root(options: Options) -> tuple[Path, list[str]]:
    """The repo's root, and the selected paths from there. Without git, a plain folder stands in."""
    here = options.folder.resolve()
    paths = [Path(os.path.normpath(here / path)) for path in options.paths]
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths]
    if not all(path.is_relative_to(here) for path in paths):
        shared = Path(os.path.commonpath(paths))
        here = next(folder for folder in (shared, *shared.parents) if folder.is_dir())
    top = try_git(here, "rev-parse", "--show-toplevel")
    root = Path(top).resolve() if top else here
    return root, [path.relative_to(root).as_posix() for path in paths]


def merge_base(root: Path, ref: str | None) -> Revision:
    """Where the working tree left `ref`, or the default branch."""
    if try_git(root, "rev-parse", "--verify", "--quiet", "HEAD") is None:
        git(Path.cwd(), "--version")
        raise Invalid("there is no git commit to compare with", "commit the suites first, or use `promptci run`")
    for name in [ref] if ref else _DEFAULT_BRANCHES:
        tip = try_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if tip is None:
            continue
        if commit := try_git(root, "merge-base", "HEAD", tip):
            label = try_git(root, "rev-parse", "--abbrev-ref", name) if name == "origin/HEAD" else name
            return Revision(label or name, commit)
        raise Invalid(f"HEAD and `{name}` share no commit here", "fetch more history: `git fetch --unshallow`")
    if ref:
        raise Invalid(f"git knows no commit `{ref}`", "check the name, or fetch it: `git fetch origin`")
    raise Invalid("the default branch was not found", "name the branch to compare with: `--base BRANCH`")
