"""Find the repo, the selected paths in it, and the commit to compare with."""

import os
from pathlib import Path

from promptci.app.options import Options
from promptci.core.record import Revision
from promptci.support.git import git, try_git
from promptci.support.problems import Invalid

WORKING_TREE = Revision("working tree")
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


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
