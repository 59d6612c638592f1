"""The repository that the runner cloned. Missing commits are fetched into temporary ones, never into its `.git`."""

import base64
import re
import shlex
import shutil
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

from promptci.github.context import Context
from promptci.support.git import GIT, GitError, git, try_git
from promptci.support.problems import Invalid

_UNKNOWN_TO_THE_SERVER = re.compile("not our ref|couldn't find remote ref|unadvertised object")
_REFUSED = re.compile("could not read Username|Authentication failed|not found|error: 40[13]")
_PAUSES = (1, 5)
_STALL_LIMIT = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}


class CommitGone(Invalid):
    """The server no longer has a commit or a branch."""


def git_credentials(context: Context, token: str) -> dict[str, str]:
    """An environment in which git sends the token to this GitHub server and to no other."""
    header = f"http.{context.server_url}/.extraheader"
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    # The empty value drops a header that the checkout left behind, or git would send both.
    settings = [(header, ""), (header, f"Authorization: Basic {basic}")] if token else []
    environ = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings)), "LC_ALL": "C"}
    for index, (key, value) in enumerate(settings):
        environ |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environ


class Clone(ExitStack):
    """Leaving the `with` block removes what was fetched."""

    def __init__(self, folder: Path, context: Context, token: str) -> None:
        super().__init__()
        self._context, self._token = context, token
        asked = ("--show-toplevel", "--show-object-format", "--git-common-dir", "HEAD")
        told = try_git(folder, "rev-parse", "--path-format=absolute", *asked)
        if told is None:
            hint = "run actions/checkout before this step; if it has a `path`, give that as `working-directory`"
            raise Invalid("there is no git checkout here to compare", hint)
        root, self._object_format, git_folder, self.head = told.split("\n")
        self.root, self._git_folder = Path(root), Path(git_folder)

    @cached_property
    def parents(self) -> list[str]:
        """HEAD's parents. They are read from the commit object, since a shallow clone hides them from `git log`."""
        header = git(self.root, "cat-file", "commit", self.head).partition("\n\n")[0]
        return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]

    def folder_with(self, commit: str) -> Path:
        """Where git can read all of that commit's files."""
        # A partial clone lacks blobs, and would fetch them one by one without our token.
        partial = self._config.get("remote.origin.promisor") == "true"
        if not partial and try_git(self.root, "cat-file", "-e", f"{commit}^{{commit}}") is not None:
            return self.root
        scratch = self._scratch()
        if not partial:
            # The server then sends only the files that differ from the checkout's.
            self._borrow_objects(scratch)
            if self._shallow_commits:
                shutil.copy(self._git_folder / "shallow", scratch)
            git(scratch, "update-ref", "refs/heads/checkout", self.head)
        self._fetch(scratch, "--depth=1", commit)
        return scratch

    def merge_base(self, branch: str) -> str:
        """Where HEAD forked from `branch`. A shallow history can mislead, so missing commits are fetched first."""
        if not self._shallow_commits and (
            found := try_git(self.root, "merge-base", self.head, f"refs/remotes/origin/{branch}")
        ):
            return found
        scratch = self._scratch()
        self._fetch(scratch, "--filter=tree:0", f"refs/heads/{branch}:refs/heads/target", *self._shallow_commits)
        self._borrow_objects(scratch)
        if found := try_git(scratch, "merge-base", self.head, "refs/heads/target"):
            return found
        raise Invalid(f"the checked-out commit shares no history with `{branch}`", "check the checkout step's `ref`")

    @cached_property
    def _shallow_commits(self) -> list[str]:
        """The commits whose parents a shallow checkout lacks."""
        listing = self._git_folder / "shallow"
        return listing.read_text().split() if listing.exists() else []

    @cached_property
    def _config(self) -> dict[str, str]:
        listing = git(self.root, "config", "--get-regexp", r"^remote\.origin\.(url|promisor)$", accept=1)
        return {key: value for key, _, value in (line.partition(" ") for line in listing.split("\n"))}

    def _scratch(self) -> Path:
        folder = Path(self.enter_context(TemporaryDirectory(prefix="promptci-")))
        git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={self._object_format}")
        return folder

    def _borrow_objects(self, scratch: Path) -> None:
        (scratch / "objects/info/alternates").write_bytes(bytes(self._git_folder / "objects") + b"\n")

    def _fetch(self, scratch: Path, option: str, *wanted: str) -> None:
        # If the clone was made from a local folder, such as a runner's mirror, fetch from that folder too.
        origin = self._config.get("remote.origin.url", "")
        source = ["--", self._context.repository_url]
        if origin.startswith(("/", "file://")):
            source = [f"--upload-pack={shlex.join(GIT)} upload-pack", "--", origin]
        quietly = ("--quiet", "--no-tags", "--no-auto-maintenance", "--no-recurse-submodules")
        credentials = git_credentials(self._context, self._token)
        for pause in (*_PAUSES, None):
            try:
                git(scratch, "fetch", *quietly, option, *source, *wanted, environ=credentials | _STALL_LIMIT)
                return
            except GitError as error:
                message = f"the base could not be fetched: {error.message}"
                if _UNKNOWN_TO_THE_SERVER.search(message):
                    raise CommitGone(message, "push again, so that the run starts from commits that exist") from None
                if _REFUSED.search(message):
                    raise Invalid(message, "give the job `permissions: contents: read`") from None
                if pause is None:
                    raise Invalid(message, "run the job again") from None
                sleep(pause)
