"""What the runner says about this job, and the parts of the event's payload that promptci reads."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from promptci.github.client import User, is_gitea
from promptci.support.problems import Invalid

_DEPENDABOT = "dependabot[bot]"


class Repository(Struct, frozen=True):
    full_name: str = ""
    default_branch: str = ""


class Branch(Struct, frozen=True):
    ref: str
    sha: str
    repo: Repository | None = None
    """None once a fork is deleted."""


class PullRequest(Struct, frozen=True):
    number: int
    base: Branch
    head: Branch
    user: User | None = None

    @property
    def from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return base is not None and (head is None or head.full_name != base.full_name)


class MergeGroup(Struct, frozen=True):
    base_sha: str
    base_ref: str = ""


class WorkflowRun(Struct, frozen=True):
    id: int
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: Repository | None = None


class Payload(Struct, frozen=True):
    action: str | None = None
    repository: Repository | None = None
    pull_request: PullRequest | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None
    before: str | None = None


class Context(Struct, frozen=True, kw_only=True):
    event_name: str
    payload: Payload
    workspace: Path
    repository: str
    """`owner/name`"""
    sha: str
    ref_name: str
    actor: str
    server_url: str
    api_url: str
    workflow_ref: str
    """`owner/name/.github/workflows/FILE@REF`"""
    action_repository: str
    run_id: int
    run_attempt: int

    @property
    def repository_url(self) -> str:
        return f"{self.server_url}/{self.repository}"

    @property
    def run_url(self) -> str:
        return self.url_of_run(self.run_id)

    def url_of_run(self, run_id: int) -> str:
        # Some versions of Gitea address a run by its id and some by its number, so a link could name the wrong run.
        page = "" if is_gitea(self.api_url) else f"/runs/{run_id}"
        return f"{self.repository_url}/actions{page}"

    def url_of_files(self, commit: str) -> str:
        return f"{self.repository_url}/{'src/commit' if is_gitea(self.api_url) else 'blob'}/{commit}"

    @property
    def workflow_url(self) -> str:
        page = "?workflow=" if is_gitea(self.api_url) else "/workflows/"
        return f"{self.repository_url}/actions{page}{self.workflow_path.rpartition('/')[2]}"

    @property
    def workflow_path(self) -> str:
        return self.workflow_ref.removeprefix(f"{self.repository}/").partition("@")[0]

    @property
    def default_branch(self) -> str:
        """Empty if the payload does not say."""
        return self.payload.repository.default_branch if self.payload.repository else ""

    @property
    def pull(self) -> PullRequest | None:
        """Only on `pull_request`. Review events and `pull_request_target` name one too, but do not test its code."""
        return self.payload.pull_request if self.event_name == "pull_request" else None

    @property
    def from_fork(self) -> bool:
        return self.pull is not None and self.pull.from_fork

    @property
    def from_dependabot(self) -> bool:
        return self.actor == _DEPENDABOT or (self.pull is not None and self.pull.user == User(_DEPENDABOT))


def read_context(environ: Mapping[str, str]) -> Context:
    def required(name: str) -> str:
        if not environ.get(name):
            hint = "outside GitHub Actions, name a command, such as `run` or `compare`; `--help` lists them"
            raise Invalid(f"{name} is not set, so this is not a GitHub Actions job", hint)
        return environ[name]

    return Context(
        event_name=required("GITHUB_EVENT_NAME"),
        payload=_read_payload(environ.get("GITHUB_EVENT_PATH")),
        workspace=Path(environ.get("GITHUB_WORKSPACE", ".")).resolve(),
        repository=required("GITHUB_REPOSITORY"),
        sha=environ.get("GITHUB_SHA", ""),
        ref_name=environ.get("GITHUB_REF_NAME", ""),
        actor=environ.get("GITHUB_ACTOR", ""),
        server_url=environ.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/"),
        api_url=environ.get("GITHUB_API_URL", "https://api.github.com"),
        workflow_ref=environ.get("GITHUB_WORKFLOW_REF", ""),
        action_repository=environ.get("GITHUB_ACTION_REPOSITORY", ""),
        run_id=int(environ.get("GITHUB_RUN_ID") or 0),
        run_attempt=int(environ.get("GITHUB_RUN_ATTEMPT") or 1),
    )


def _read_payload(path: str | None) -> Payload:
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=Payload) if path else Payload()
    except (msgspec.DecodeError, RecursionError, OSError) as error:
        raise Invalid(f"the event's payload cannot be read: {error}", "check GITHUB_EVENT_PATH") from None
