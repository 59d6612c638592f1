"""The action keeps the drift baseline in a git ref of its own, which needs no set-up or branch and never expires."""

import os
from pathlib import Path

from promptci.drift.baseline import BASELINE_FILE, NO_BASELINE, Baseline, Update, decode_baseline, encode_baseline
from promptci.github.clone import git_credentials
from promptci.github.context import Context
from promptci.support.git import GitError, git
from promptci.support.problems import Invalid

_FILE = "baseline.json"
_PUSH_ATTEMPTS = 5
_IDENTITY = ("-c", "user.name=promptci", "-c", "user.email=promptci@users.noreply.invalid")


def fetch_command(ref: str) -> str:
    """A shell command that puts the action's baseline where `promptci drift` looks for one."""
    return f"git fetch origin {ref} && git show FETCH_HEAD:{_FILE} > {BASELINE_FILE}"


class BaselineStore:
    """Works in a scratch repository, so the checkout is never touched."""

    def __init__(self, scratch: Path, context: Context, token: str, name: str) -> None:
        self.ref = f"refs/promptci/{name}"
        self._scratch, self._url, self._credentials = scratch, context.repository_url, git_credentials(context, token)
        self._git("init", "--quiet", "--template=", f"--object-format={'sha256' if len(context.sha) == 64 else 'sha1'}")
        self._parent: str | None = None

    def load(self) -> Baseline | None:
        """None only if GitHub says that there is none. An outage raises `GitError`."""
        if not self._git("ls-remote", self._url, self.ref):
            return None
        self._git("fetch", "--quiet", "--depth=1", "--no-tags", self._url, self.ref)
        self._parent = self._git("rev-parse", "FETCH_HEAD")
        return decode_baseline(os.fsencode(self._git("cat-file", "blob", f"{self._parent}:{_FILE}")), self.ref)

    def require_writable(self) -> None:
        """Raises `Invalid` if `save` would be refused. Call it before any money is spent."""
        try:
            self._git("push", "--dry-run", self._url, f"{self._commit('Probe')}:{self.ref}")
        except GitError as error:
            hint = "give the job `permissions: {contents: write, issues: write}`, or commit a baseline file"
            raise Invalid(f"the baseline cannot be kept in {self.ref}: {error.message}", hint) from None

    def save(self, update: Update, message: str) -> None:
        """No force push, so earlier baselines stay in the history. If another run got in first, it starts again."""
        for attempts_left in reversed(range(_PUSH_ATTEMPTS)):
            try:
                stored = self.load() or NO_BASELINE
                if (updated := update.applied_to(stored)) != stored:
                    (self._scratch / _FILE).write_bytes(encode_baseline(updated))
                    self._git("add", "--force", _FILE)
                    self._git("push", "--quiet", self._url, f"{self._commit(message)}:{self.ref}")
                return
            except GitError:
                if not attempts_left:
                    raise

    def _commit(self, message: str) -> str:
        parents = ("-p", self._parent) if self._parent else ()
        return self._git(*_IDENTITY, "commit-tree", self._git("write-tree"), *parents, "-m", message)

    def _git(self, *arguments: str) -> str:
        return git(self._scratch, *arguments, environ=self._credentials)
