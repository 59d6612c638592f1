"""`promptci demo`: a scratch repo with two commits, compared by the real engine."""

import os
from functools import partial
from importlib import resources
from pathlib import Path

from promptci.app.blame import record_with_blame
from promptci.app.foreground import run_in_foreground
from promptci.app.options import Options
from promptci.app.planning import plan_compare
from promptci.app.repository import open_repo
from promptci.app.run import Run
from promptci.core.record import Record, Revision
from promptci.support.git import git

FILES = Path(str(resources.files("promptci") / "data" / "demo"))
INTRODUCTION = """\
A pull request edits a shop's support prompt: it adds the warranty, and rewords the returns policy.
The answers were recorded from a real model, SmolLM2 360M Instruct on Ollama, so no key is needed and
nothing is called. The example sets that model's price itself. This is the comment that promptci posts:
"""

# The user's own git settings, such as signing and hooks, have no business in a scratch repo.
_PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (("NAME", "demo"), ("EMAIL", "demo@example.invalid"), ("DATE", "2027-01-01T00:00:00Z"))
}


def compare_example(folder: Path, record_to: Path | None = None) -> Record:
    """With `record_to`, the model is really called and its answers are saved."""
    git(folder, "init", "--quiet", "--initial-branch=main", environ=_PLAIN_GIT)
    suite = {"support.promptci.yaml": "suite.template", "promptci.yaml": "config.template"}
    base = Revision("main", _commit(folder, suite | {"support.txt": "base.txt"}))
    head = Revision("this PR", _commit(folder, {"support.txt": "head.txt"}))
    replay = None if record_to else FILES / "answers.jsonl"
    with open_repo(Options(folder=folder, cache=False, record=record_to, replay=replay), os.environ) as repo:
        run = Run(repo, plan_compare(repo, base, head))
        return run_in_foreground(partial(record_with_blame, run), show_progress=False)


def _commit(folder: Path, files: dict[str, str]) -> str:
    for path, source in files.items():
        (folder / path).write_bytes((FILES / source).read_bytes())
    git(folder, "add", "--all", environ=_PLAIN_GIT)
    git(folder, "commit", "--quiet", "--message", "Edit the support prompt", environ=_PLAIN_GIT)
    return git(folder, "rev-parse", "HEAD")
