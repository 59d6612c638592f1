"""What the runner says about this job."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from promptci.errors import Invalid


class Context(Struct, frozen=True, kw_only=True):
    event_name: str
    event_path: Path | None
    workspace: Path
    repository: str
    """`owner/name`"""
    sha: str
    ref_name: str
    server_url: str
    api_url: str
    workflow_ref: str
    """`owner/name/.github/workflows/FILE@REF`"""
    run_id: int
    run_attempt: int

    @property
    def repository_url(self) -> str:
        return f"{self.server_url}/{self.repository}"

    @property
    def run_url(self) -> str:
        return f"{self.repository_url}/actions/runs/{self.run_id}"

    @property
    def workflow_path(self) -> str:
        return self.workflow_ref.removeprefix(f"{self.repository}/").partition("@")[0]


def read_context(environ: Mapping[str, str]) -> Context:
    def required(name: str) -> str:
        if not environ.get(name):
            hint = "outside GitHub Actions, use `promptci compare` or `promptci run`; `--help` lists the commands"
            raise Invalid(f"{name} is not set, so this is not a GitHub Actions job", hint)
        return environ[name]

    return Context(
        event_name=required("GITHUB_EVENT_NAME"),
        event_path=Path(path) if (path := environ.get("GITHUB_EVENT_PATH")) else None,
        workspace=Path(environ.get("GITHUB_WORKSPACE", ".")).resolve(),
        repository=required("GITHUB_REPOSITORY"),
        sha=environ.get("GITHUB_SHA", ""),
        ref_name=environ.get("GITHUB_REF_NAME", ""),
        server_url=environ.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/"),
        api_url=environ.get("GITHUB_API_URL", "https://api.github.com"),
        workflow_ref=environ.get("GITHUB_WORKFLOW_REF", ""),
        run_id=int(environ.get("GITHUB_RUN_ID") or 0),
        run_attempt=int(environ.get("GITHUB_RUN_ATTEMPT") or 1),
    )
