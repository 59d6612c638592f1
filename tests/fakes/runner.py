"""A GitHub Actions runner: it checks an event's commit out, runs the action there and reads what it left."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import yaml
from click.testing import CliRunner

from promptci.cli.main import main
from tests.fakes.github import REPOSITORY, TOKEN
from tests.repo import PROJECT, Repo

WORKFLOW = ".github/workflows/promptci.yml"


@dataclass
class Event:
    name: str
    sha: str
    payload: dict
    ref_name: str = "main"


@dataclass
class Command:
    name: str
    properties: dict
    message: str


@dataclass
class Step:
    """What one run of the action left behind."""

    code: int
    log: str
    workspace: Path
    summary: str
    outputs: dict

    @property
    def record(self):
        return json.loads((self.workspace / self.outputs["record-path"]).read_text())

    @property
    def changes(self):
        return {case["name"]: case.get("change") for case in self.record["cases"]}

    @property
    def commands(self):
        """What the runner would obey."""
        return list(_commands(self.log))

    @property
    def annotations(self):
        return [command for command in self.commands if command.name in ("error", "warning", "notice")]


class ActionJob:
    """A checkout and its environment. It can be run later, or twice, as a re-run is."""

    def __init__(self, folder, environ):
        self.folder, self.environ = folder, environ
        self.workspace = folder / "workspace"

    def run(self):
        """In this process, which saves importing the SDKs again."""
        with chdir(self.workspace), patch.dict(os.environ), patch("promptci.github.client.sleep"):
            done = CliRunner().invoke(main, ["github"], env=self.environ, catch_exceptions=False)
        return self.result(done.exit_code, done.output)

    def spawn(self, *python_flags):
        """As the container does. Give the process to `wait`."""
        return subprocess.Popen(
            [sys.executable, "-I", "-u", *python_flags, PROJECT / "entrypoint.py"],
            cwd=self.workspace,
            env={name: value for name, value in (os.environ | self.environ).items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def wait(self, process):
        log, _ = process.communicate(timeout=120)
        return self.result(process.returncode, log)

    def result(self, code, log):
        summary, outputs = (self.folder / "summary").read_text(), (self.folder / "output").read_text()
        pairs = re.findall(r"^([\w-]+)<<(.+)\n((?s:.*?))\n\2$", outputs, re.MULTILINE)
        return Step(code, log, self.workspace, summary, {name: value for name, _, value in pairs})


class Runner:
    """`repo` is the repository on `github`. Commit to it, make an event from its HEAD, then `run` that."""

    def __init__(self, repo, github, folder):
        self.repo, self.github, self.folder = repo, github, folder
        self._run_ids = count(101)

    def event(self, name, **payload):
        """Such as `event("schedule")` or `event("workflow_dispatch", inputs={})`."""
        repository = {"full_name": REPOSITORY, "default_branch": "main"}
        branch = self.repo.git("branch", "--show-current")
        return Event(name, self.repo.git("rev-parse", "HEAD"), {"repository": repository, **payload}, branch)

    def pull_request(self, fork=False, author="contributor"):
        """Open the current branch's pull request into main, or push to it. The event's commit is the test merge."""
        git = self.repo.git
        branch = git("branch", "--show-current")
        head, base = git("rev-parse", "HEAD", "main").split()
        pull = next((pull for pull in self.github.pulls.values() if pull["head"]["ref"] == branch), None)
        pull = pull or self.github.add_pull(branch, head, base, fork, author)
        pull["head"] = pull["head"] | {"sha": head}
        merge = git("commit-tree", git("merge-tree", "--write-tree", base, head), "-p", base, "-p", head, "-m", "Merge")
        payload = {"action": "synchronize", "number": pull["number"], "pull_request": dict(pull)}
        return Event("pull_request", merge, payload, f"{pull['number']}/merge")

    def job(self, event, inputs=None, *, depth=1, commit=None, env=None, run_id=None, attempt=1):
        """`depth=0` is a full checkout. In `env`, None removes a variable. Without `cache-dir` the cache is cold."""
        fresh_id = next(self._run_ids)
        folder = self.folder / f"job-{fresh_id}"
        checkout = Repo(folder / "workspace")
        wanted = [f"--depth={depth}"] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
        checkout.git("fetch", "--quiet", self.repo.root.as_uri(), commit or event.sha, *wanted)
        checkout.git("checkout", "--quiet", "--detach", commit or event.sha)
        (folder / "event.json").write_text(json.dumps(event.payload))
        for name in ("summary", "output"):
            (folder / name).touch()
        given = _default_inputs() | {"github-token": TOKEN} | (inputs or {})
        environ = {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_WORKSPACE": str(checkout.root),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": event.sha,
            "GITHUB_REF": f"refs/{'pull' if 'pull_request' in event.payload else 'heads'}/{event.ref_name}",
            "GITHUB_REF_NAME": event.ref_name,
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_API_URL": self.github.api_url,
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/heads/main",
            "GITHUB_RUN_ID": str(run_id or fresh_id),
            "GITHUB_RUN_ATTEMPT": str(attempt),
            **{f"INPUT_{name.upper()}": str(value) for name, value in given.items()},
        }
        return ActionJob(folder, environ | (env or {}))

    def run(self, event, inputs=None, *, process=False, **options):
        """`process=True` goes through entrypoint.py."""
        job = self.job(event, inputs, **options)
        return job.wait(job.spawn()) if process else job.run()


def _default_inputs():
    declared = yaml.load((PROJECT / "action.yml").read_text(), yaml.CBaseLoader)["inputs"]
    return {name: settings.get("default", "") for name, settings in declared.items()}


def _commands(log):
    resume = None
    for line in re.split(r"\r\n|\r|\n", log):
        match = re.match(r"\s*::([^ :]+) ?(.*?)::(.*)", line) or re.search(r"##\[([^ \]]+) ?(.*?)\](.*)", line)
        if match and resume:
            resume = None if match[1] == resume else resume
        elif match and match[1] == "stop-commands":
            resume = match[3]
        elif match:
            pairs = (pair.split("=", 1) for pair in match[2].split(",") if "=" in pair)
            yield Command(match[1], {name: _unescape(value) for name, value in pairs}, _unescape(match[3]))


def _unescape(text):
    return re.sub("%(0D|0A|3A|2C|25)", lambda match: chr(int(match[1], 16)), text)
