"""`promptci init`: a configuration and a workflow for what the repo holds, or a toy suite if it holds nothing."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from importlib import metadata, resources
from pathlib import Path

import msgspec

from promptci.app.pinning import models_in_use
from promptci.app.planning import plan_head
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.app.survey import CODE, Survey, as_globs, survey
from promptci.core.amount import DEFAULT_BUDGET_TOKENS
from promptci.core.record import Results
from promptci.core.request import Model
from promptci.providers.endpoints import resolve_model
from promptci.providers.lifecycle import listed, pinned_id, retirement_notice
from promptci.reports.spending import pushes_covered, rounded_up
from promptci.suites.config import CONFIG_PATH, load_config
from promptci.suites.project import Project, load_project
from promptci.suites.suite import Overrides
from promptci.support.problems import Invalid, UsageError
from promptci.support.strings import counted, first_few
from promptci.support.trees import EditedTree, FolderTree

SUITE = "evals/support.promptci.yaml"
PROMPT = "evals/support.txt"
WORKFLOW = ".github/workflows/promptci.yml"

_PLACEHOLDER_ACTION = "OWNER/promptci@v1"
_MODELS = {"anthropic": "claude-haiku-5-5", "openai": "gpt-6-luna"}
_NAMED = 5
_PUSHES = 10
"""That the budget should cover. Few pull requests need as many, but answers may be longer than forecast."""


def start_project(repo: Repo, model_id: str | None, action: str | None) -> Iterator[str]:
    """Writes the files that are missing, and yields what to tell the user."""
    found = survey(repo.tree)
    paths = found.own_suites + found.other_suites
    # A model of a provider that the tests call already needs no further key.
    providers = [each.endpoint.name for each in models_in_use(_loaded(repo, paths, repo.config.model).cases)]
    model = choose_model(repo, model_id, [*found.models, *(_MODELS[name] for name in providers if name in _MODELS)])
    action = action or _installed_action() or _PLACEHOLDER_ACTION
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise Invalid(f"`{action}` does not name an action", "write OWNER/REPO@REF")
    project = _loaded(repo, paths, model.id)
    untested = [path for path in found.prompt_files if path not in project.files_read]
    if found.prompt_files or found.callers or set(paths) - {SUITE}:
        yield from _findings(found, project, untested)
        files = {CONFIG_PATH: _configuration(repo, found, project, model)}
    else:
        files = {SUITE: _template("suite.template").replace("MODEL", json.dumps(model.id))}
        files[PROMPT] = _template("support.txt")
    models = [*models_in_use(project.cases), *([model] if untested or not project.cases else [])]
    # A program's models are known only once it runs.
    endpoints = {each.endpoint.name: each.endpoint.key_variable for each in models or [model]}
    keys = sorted(set(filter(None, endpoints.values())))
    files[WORKFLOW] = _workflow(action, keys)

    written = [path for path, text in files.items() if create_file(repo.root / path, text)]
    yield from (f"{'wrote' if path in written else 'kept '} {path}" for path in files)
    if (
        CONFIG_PATH in files
        and CONFIG_PATH not in written
        and repo.tree.read(CONFIG_PATH) != files[CONFIG_PATH].encode()
    ):
        yield f"\nA new {CONFIG_PATH} would say this. Copy what yours lacks:\n\n{files[CONFIG_PATH].rstrip()}"
    if not written:
        yield "\nNothing was changed. To start again, delete those files first."
        return
    results = _checked(repo, FolderTree(repo.root))
    if results and results.estimate and results.estimate.pushes and results.budget:
        yield f"\n{pushes_covered(results.estimate.pushes, results.budget, of_every_case=True)}"
        if results.budget.limit.tokens > DEFAULT_BUDGET_TOKENS and CONFIG_PATH in written:
            yield f"It applies once it is merged. The pull request that adds it has {DEFAULT_BUDGET_TOKENS:,} tokens,"
            yield "and runs every case. If that is short, its comment says how to raise it."
    yield "\nNext:"
    yield from (
        f"  export {key}=...   or put it in .env, which git should ignore" for key in keys if not repo.environ.get(key)
    )
    if draftable := [path for path in untested if not path.endswith(CODE)]:
        yield f"  promptci draft {draftable[0]}    have a model write its first suite"
    if results:
        yield "  promptci run        try the tests, then commit"
    yield f"  promptci compare    after you edit {PROMPT if PROMPT in files else 'a prompt'}, see what CI will say"
    yield f"\nBefore {WORKFLOW} can run:"
    if not results:
        yield "  commit a valid suite: a check with nothing to run is never green"
    for name, key in endpoints.items():
        if key:
            yield f"  add {key} on GitHub, as a repository secret"
        elif name == "ollama":
            yield "  set OLLAMA_HOST under its `env:` to a server that the runner can reach"
        else:
            yield f"  give its job what it needs to reach {name}"
    if action == _PLACEHOLDER_ACTION:
        yield f"  change `{action}` in it to the repository that promptci came from"


def choose_model(repo: Repo, asked: str | None, in_code: Sequence[str]) -> Model:
    """Pinned. Without a choice, the nearest to what the code calls that is not retiring, and has a key if any has."""
    endpoints = repo.config.endpoints
    if chosen := asked or repo.config.model:
        model = resolve_model(chosen, endpoints)
    else:
        # The table knows a model that is still served by its name without the date.
        used = [resolve_model(re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name), endpoints) for name in in_code]
        known = [each for each in used if listed(each).kind == "pinned" or listed(each).resolves_to]
        models = [each for each in known if not retirement_notice(each, listed(each), date.today())]
        models += [
            resolve_model(_MODELS[name], endpoints) for name in (*(each.endpoint.name for each in used), *_MODELS)
        ]
        model = next((each for each in models if repo.environ.get(each.endpoint.key_variable or "")), models[0])
    return resolve_model(pinned_id(model, listed(model)) or model.id, endpoints)


def _loaded(repo: Repo, paths: Sequence[str], model: str | None) -> Project:
    config = msgspec.structs.replace(repo.config, model=model)
    return load_project(paths, repo.workspace(repo.tree, config), config, Overrides())


def _findings(found: Survey, project: Project, untested: Sequence[str]) -> Iterator[str]:
    def some(paths: Sequence[str]) -> str:
        return first_few(paths, len(paths), _NAMED)

    yield "Found:"
    if suites := list(project.suites):
        yield f"  {counted(len(suites), 'suite')} with {counted(len(project.cases), 'case')}: {some(suites)}"
    for path, problems in project.problems.items():
        yield f"  tests that cannot run yet: {problems[0]}"
        yield f"    `promptci check {path}` shows what to mend. Then list it under `suites`."
    if untested:
        yield f"  {counted(len(untested), 'prompt file')} with no test: {some(untested)}"
    if found.callers:
        yield f"  code that calls a model, which a suite can run with `function:` or `command:`: {some(found.callers)}"
    yield ""


def _configuration(repo: Repo, found: Survey, project: Project, model: Model) -> str:
    lines = [f"model: {json.dumps(model.id)} # For suites that name none."]
    if found.other_suites:
        # A team that has suites of ours may keep the others for another purpose, and they cost money.
        ready = [] if found.own_suites else [path for path in found.other_suites if path in project.suites]
        lines += ["", "# Tests in other tools' formats. Only those that are listed run.", "suites:"]
        lines += [f"  {'' if path in ready else '# '}- {json.dumps(path)}" for path in found.other_suites]
    if prompts := as_globs(found.prompt_files) or ([] if project.suites else found.callers):
        lines += ["", "# If one of these changes and no suite reads it, the comment shows its diff.", "prompts:"]
        lines += [f"  - {json.dumps(glob)}" for glob in prompts]
    text = "\n".join([*lines, ""])
    results = _checked(repo, EditedTree(repo.tree, {CONFIG_PATH: text.encode()}))
    pushes = results and results.estimate and results.estimate.pushes
    tokens = rounded_up(max(pushes.cost(_PUSHES).tokens if pushes else 0, DEFAULT_BUDGET_TOKENS))
    return f"{text}\n# The most that all the pushes to one pull request may spend.\nbudget:\n  tokens: {tokens:.0f}\n"


def _checked(repo: Repo, tree: FolderTree) -> Results | None:
    """As `promptci check` would find that tree. Its mistakes are for that command to report."""
    with suppress(UsageError):
        repo = replace(repo, tree=tree, config=load_config(tree, repo.environ))
        return Run(repo, plan_head(repo, "check")).preview()
    return None


def _workflow(action: str, keys: Sequence[str]) -> str:
    text = _template("workflow.yml").replace(_PLACEHOLDER_ACTION, action)
    line = next(line for line in text.splitlines(keepends=True) if "ANTHROPIC_API_KEY" in line)
    return text.replace(line, "".join(line.replace("ANTHROPIC_API_KEY", key) for key in keys) or line)


def _template(name: str) -> str:
    return (resources.files("promptci") / "data" / "starter" / name).read_text(encoding="utf-8")


def create_file(path: Path, text: str) -> bool:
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
