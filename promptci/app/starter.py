"""`promptci init`: the starter files, fitted to the user's keys and to where promptci came from."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path

from promptci.app.planning import plan_head
from promptci.app.repository import Repo, open_repo
from promptci.app.run import Run
from promptci.providers.endpoints import resolve_model
from promptci.providers.lifecycle import listed, pinned_id
from promptci.reports.spending import pushes_covered
from promptci.support.problems import Invalid, UsageError

SUITE = "evals/support.promptci.yaml"
PROMPT = "evals/support.txt"
WORKFLOW = ".github/workflows/promptci.yml"

_PLACEHOLDER_ACTION = "OWNER/promptci@v1"
_MODELS = {"ANTHROPIC_API_KEY": "claude-haiku-5-5", "OPENAI_API_KEY": "gpt-6-luna"}


def start_project(repo: Repo, model_id: str | None, action: str | None) -> Iterator[str]:
    """Writes the files that are missing, and yields what to tell the user."""
    for_key = (model for variable, model in _MODELS.items() if repo.environ.get(variable))
    model_id = model_id or repo.config.model or next(for_key, _MODELS["ANTHROPIC_API_KEY"])
    model = resolve_model(model_id, repo.config.endpoints)
    action = action or _installed_action() or _PLACEHOLDER_ACTION
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise Invalid(f"`{action}` does not name an action", "write OWNER/REPO@REF")
    key = model.endpoint.key_variable
    workflow = _template("workflow.yml").replace(_PLACEHOLDER_ACTION, action)
    files = {
        SUITE: _template("suite.template").replace("MODEL", json.dumps(pinned_id(model, listed(model)) or model.id)),
        PROMPT: _template("support.txt"),
        WORKFLOW: workflow.replace("ANTHROPIC_API_KEY", key) if key else workflow,
    }
    written = [path for path, text in files.items() if _create(repo.root / path, text)]
    yield from (f"{'wrote' if path in written else 'kept '} {path}" for path in files)
    if not written:
        yield "\nNothing was changed. To start again, delete those files first."
        return

    yield from _budget_covers(repo)
    yield "\nNext:"
    if key and not repo.environ.get(key):
        yield f"  export {key}=...   or put it in .env, which git should ignore"
    yield "  promptci run        try the suite, then commit it"
    yield f"  promptci compare    after you edit {PROMPT}, see what CI will say"
    yield f"\nBefore {WORKFLOW} can run:"
    if key:
        yield f"  add {key} on GitHub, as a repository secret"
    elif model.endpoint.name == "ollama":
        yield "  set OLLAMA_HOST under its `env:` to a server that the runner can reach"
    else:
        yield f"  give its job what it needs to reach {model.endpoint.name}"
    if action == _PLACEHOLDER_ACTION:
        yield f"  change `{action}` in it to the repository that promptci came from"


def _budget_covers(repo: Repo) -> Iterator[str]:
    """The repo is opened again, to see the new files. A mistake in its own suites is for `check` to report."""
    with suppress(UsageError), open_repo(repo.options, repo.environ) as written:
        results = Run(written, plan_head(written, "check")).preview()
        if results.estimate and results.estimate.pushes and results.budget:
            yield f"\n{pushes_covered(results.estimate.pushes, results.budget, of_every_case=True)}"


def _template(name: str) -> str:
    return (resources.files("promptci") / "data" / "starter" / name).read_text(encoding="utf-8")


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _installed_action() -> str | None:
    """An install from a GitHub URL knows its repository and commit, which is the exact pin."""
    origin = json.loads(metadata.distribution("promptci-action").read_text("direct_url.json") or "{}")
    repository = re.search(r"[/@]github\.com/([\w.-]+/[\w.-]+?)(\.git)?$", origin.get("url", ""))
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{repository[1]}@{commit}" if repository and commit else None
