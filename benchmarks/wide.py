"""Every feature through every interface that offers it, on a small and a large input. Run `make bench-wide`.

Cells are median seconds of whole processes with a cold cache. `serve` is one request to a server that is already up.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

from benchmarks import mock
from benchmarks.measure import PROMPTCI, measure, mock_environ
from tests.fakes.github import FakeGitHub
from tests.fakes.runner import Runner
from tests.repo import PROJECT, Repo

BUDGET = 10**9
RULES = [{"contains": "30 days"}, {"max_words": 5000}]
WORDS = ["order", "refund", "parcel", "größe", "返品", "late", "damaged", "please", "thanks", "café", "address"]
PROGRAM = """\
import json, os, sys, urllib.request
body = {"model": "gpt-6-luna", "messages": [{"role": "user", "content": json.load(sys.stdin)["ticket"]}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""
FILES = {
    "app.py": PROGRAM,
    "helpers.py": "def score(answer, vars):\n    return True\n\ndef build(vars):\n    return vars['ticket']\n",
    "promptci.yaml": {"budget": {"tokens": BUDGET}},
}


@dataclass
class Feature:
    title: str
    large: int
    """Cases in all. The small input has 10."""
    command: str = "run"
    suite: dict = field(default_factory=dict)
    route: str = ""
    words: int = 20
    suites: int = 1
    files: int = 0
    edit: str = "evals/0/system.txt"
    """The file that a comparison's change appends to."""
    report: str = ""


def checked(*checks: object, **more: object) -> dict:
    return {"assert": list(checks), **more}


NO_PROMPT = {"prompt": None, "system_file": None}
FEATURES = {
    "openai": Feature("`run`, OpenAI's SDK", 5000),
    "anthropic": Feature("`run`, Anthropic's SDK", 5000, suite={"model": "claude-haiku-5-5"}),
    "compare": Feature("`compare`, every case changed", 5000, "compare"),
    "readme": Feature("`compare`, no case changed", 20_000, "compare", edit="README.md"),
    "monorepo": Feature("`compare`, 1 of 500 suites, 100,000 files", 10_000, "compare", suites=500, files=100_000),
    "check": Feature("`check`", 20_000, "check"),
    "drift": Feature("`drift`", 1000, "drift"),
    "judge": Feature("judges", 2500, suite=checked({"llm_judge": "Is it polite?"}, judge="openai/mock-judge")),
    "similar": Feature(
        "`similar`", 2500, suite=checked({"similar": "{{ ticket }}", "model": "text-embedding-3-small"})
    ),
    "scorer": Feature("scorers", 5000, suite=checked({"python": "../../helpers.py:score"})),
    "function": Feature("`prompt_function`", 5000, suite=NO_PROMPT | {"prompt_function": "../../helpers.py:build"}),
    "sandbox": Feature("the sandbox", 500, suite=checked({"python_exec": "assert add(1, 2) == 3"}), route="/code"),
    "gateway": Feature(
        "`command`", 200, suite=NO_PROMPT | {"model": None, "command": [sys.executable, "../../app.py"]}
    ),
    "prompts": Feature("prompts of 10,000 words", 500, words=10_000),
    "answers": Feature("answers of 2,000 words", 2500, route="/long"),
    **{kind: Feature(f"`report --{kind}`", 10_000, "compare", report=kind) for kind in ("markdown", "junit", "html")},
}


def build(folder: Path, feature: Feature, cases: int) -> Repo:
    repo, rng, suites = Repo(folder), random.Random(cases), min(feature.suites, cases)
    suite = {"model": "gpt-6-luna", "system_file": "system.txt", "prompt": "{{ ticket }}", "tests_file": "cases.csv"}
    suite = {key: value for key, value in (suite | {"assert": RULES} | feature.suite).items() if value is not None}
    for number in range(suites):
        rows = (f"t{row},{row} {' '.join(rng.choices(WORDS, k=feature.words))}\n" for row in range(cases // suites))
        repo.write(f"evals/{number}/cases.csv", f"name,ticket\n{''.join(rows)}".encode())
        repo.write(f"evals/{number}/system.txt", f"You answer tickets for shop {number}.")
        repo.write(f"evals/{number}/shop.promptci.yaml", suite)
    for number in range(feature.files * cases // feature.large):
        repo.write(f"src/{number // 100}/{number}.{'py' if number % 50 else 'yaml'}", b"name: %d\n" % number)
    for path, content in (FILES | {"README.md": "A shop."}).items():
        repo.write(path, content)
    repo.commit()
    if feature.command == "compare":
        repo.git("switch", "--quiet", "--create", "topic")
        repo.write(feature.edit, repo.read(feature.edit) + " Be brief.")
        repo.commit()
    return repo


def cold(command: list[str], folder: Path, environ: dict[str, str]) -> float:
    shutil.rmtree(folder / ".promptci", ignore_errors=True)
    return measure(command, folder, environ).seconds


def interfaces(feature: Feature, repo: Repo, environ: dict[str, str], github: FakeGitHub) -> dict[str, Callable]:
    def promptci(*arguments: str) -> bytes:
        return subprocess.run(
            [PROMPTCI, *arguments], cwd=repo.root, env=environ, check=True, capture_output=True
        ).stdout

    def action() -> float:
        event = runner.pull_request() if feature.command == "compare" else runner.event("workflow_dispatch")
        job = runner.job(event, {"mode": feature.command, "comment": feature.command == "compare"}, depth=2)
        try:
            return cold([sys.executable, "-I", str(PROJECT / "entrypoint.py")], job.workspace, environ | job.environ)
        finally:
            shutil.rmtree(job.folder)

    def serve() -> float:
        shutil.rmtree(repo.root / ".promptci", ignore_errors=True)
        command = [PROMPTCI, "serve", "--port", "0"]
        with subprocess.Popen(command, cwd=repo.root, env=environ, stderr=subprocess.PIPE, text=True) as server:
            url, started = server.stderr.readline().split()[-1], time.perf_counter()
            try:
                assert b'"verdict":"pass"' in build_opener(ProxyHandler({})).open(f"{url}/run", b"").read()
                return time.perf_counter() - started
            finally:
                server.terminate()

    if feature.report:
        repo.write("record.json", promptci("compare", "--json"))
        command = [PROMPTCI, "report", "record.json", f"--{feature.report}", "out"]
        return {"command line": lambda: cold(command, repo.root, environ)}
    if feature.command == "drift":
        promptci("drift", "--update-baseline")
        repo.commit()
    runner = Runner(repo, github, repo.root.parent / "runner")
    found = {"command line": lambda: cold([PROMPTCI, feature.command], repo.root, environ), "action": action}
    if feature.command in ("run", "compare"):
        script = f"import promptci; assert promptci.{feature.command}().verdict == 'pass'"
        found["Python API"] = lambda: cold([sys.executable, "-c", script], repo.root, environ)
    return found | ({"`serve`": serve} if feature.command == "run" else {})


def time_feature(feature: Feature, cases: int, url: str, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        repo = build(Path(scratch, "repo"), feature, cases)
        with FakeGitHub(repo.root) as github:
            timers = interfaces(feature, repo, mock_environ(url + feature.route, Path(scratch)), github)
            return {name: median(timer() for _ in range(rounds)) for name, timer in timers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"of: {', '.join(FEATURES)}")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # Left alone, git would pack a large commit in the background, during the timings.
    os.environ |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "gc.autoDetach", "GIT_CONFIG_VALUE_0": "false"}
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "benchmark@example.invalid"}
    columns = ["command line", "action", "Python API", "`serve`"]
    print(f"| Feature | Cases | {' | '.join(columns)} |\n|---|--:|{'--:|' * len(columns)}")
    with mock.running() as url:
        for feature in map(FEATURES.__getitem__, arguments.features or FEATURES):
            small, large = (time_feature(feature, cases, url, arguments.rounds) for cases in (10, feature.large))
            cells = [f"{small[name]:.2f} / {large[name]:.2f}" if name in small else "" for name in columns]
            print(f"| {feature.title} | 10 / {feature.large:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
