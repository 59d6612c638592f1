"""Run the `git` program."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from promptci.support.problems import Invalid

# In a container the checkout belongs to another user, and git would refuse it.
GIT = ("git", "-c", "safe.directory=*")


class GitError(Invalid):
    """Git is missing, or it refused."""


def git(folder: Path, *arguments: str, environ: Mapping[str, str] | None = None, accept: int = 0) -> str:
    """What git printed, less the final line break. `accept` is a second exit code that means success."""
    try:
        done = subprocess.run(
            [*GIT, *arguments],
            cwd=folder,
            env={**os.environ, **environ} if environ else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise GitError("the `git` program was not found", "install git and put it on PATH") from None
    if done.returncode not in (0, accept):
        raise GitError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def try_git(folder: Path, *arguments: str) -> str | None:
    """Like `git`, but None if it fails: for commands whose failure means "no" or "not found"."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None
