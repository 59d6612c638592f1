"""The workloads, and how each tool is set up for one. Each case has one variable and three rule checks."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.measure import PROMPTCI

MODEL = "gpt-6-luna"
PROMPT = "Answer this ticket: {{ ticket }}"
PEERS = Path(".bench").resolve()
QUIET = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}


class Workload(NamedTuple):
    title: str
    cases: int
    concurrency: int | None = None
    pace: str = ""
    """One of the mock's `DELAYS`."""
    warm: bool = False
    rounds: int = 5
    program: str | None = None
    """How promptci runs the application in `application/`. Without this, a case is one prompt."""
    in_place: bool = False
    """Whether promptci reads promptfoo's config, and has no suite of its own."""

    @property
    def calls(self) -> int:
        return 0 if self.warm else self.cases * (2 if self.program else 1)


WORKLOADS = {
    "A": Workload("1 case", 1, rounds=9),
    "B": Workload("200 cases, 500 ms replies, default settings", 200, pace="slow", rounds=3),
    "C": Workload("2,000 cases, 64 at a time", 2000, 64),
    "D": Workload("C from a warm cache", 2000, 64, warm=True, rounds=3),
    "E": Workload("10,000 cases, 64 at a time", 10_000, 64, rounds=3),
    "F": Workload("100 cases through a function of two calls, 200 ms each", 100, pace="brisk", program="function"),
    "G": Workload("F with 1,000 cases", 1000, pace="brisk", rounds=3, program="function"),
    "H": Workload("F as a `service`", 100, pace="brisk", program="service"),
    "I": Workload("F under pytest, as a `test_command`", 100, pace="brisk", rounds=1, program="test_command"),
    "J": Workload("C from promptfoo's own config", 2000, 64, in_place=True),
}
PROGRAMS = {
    "function": "app.py:answer",
    "service": {"command": [sys.executable, "-m", "uvicorn", "service:api"], "path": "/chat", "answer": "$.reply"},
    "test_command": [sys.executable, "-m", "pytest", "evals_test.py", "--junitxml={junit}"],
}
PROMPTFOO_WORKERS = {100: 8, 1000: 24}
"""By the number of cases. Each worker is a Python process that imports the SDK, so more is not always quicker."""


def tests_of(work: Workload) -> list[dict]:
    return [{"name": f"case_{n}", "vars": {"ticket": f"Can I return item {n}?"}} for n in range(work.cases)]


def write_files(work: Workload, folder: Path) -> None:
    (folder / "cases.json").write_text(json.dumps(tests_of(work)))
    shutil.copytree(Path(__file__).with_name("application"), folder, dirs_exist_ok=True)


def write_yaml(path: Path, data: dict) -> None:
    path.write_text(yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False))


def promptci(work: Workload, folder: Path) -> list[str]:
    """The cache, the budget and prices stay on."""
    checks = [{"contains": "30 days"}, {"regex": r"order \d+"}, {"max_length": 200}]
    suite = {"model": MODEL, "max_tokens": 100, "prompt": PROMPT, "assert": checks, "tests": tests_of(work)}
    if work.program:
        write_files(work, folder)
        tests = {} if work.program == "test_command" else {"assert": checks, "tests": tests_of(work)}
        suite = {work.program: PROGRAMS[work.program], **tests}
    if work.in_place:
        promptfoo(work, folder)
    else:
        write_yaml(folder / "support.promptci.yaml", suite)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return [PROMPTCI, "run", *(["--concurrency", str(work.concurrency)] if work.concurrency else [])]


def promptfoo(work: Workload, folder: Path) -> list[str] | None:
    """No table, progress bar or stored history, and no cache but where the workload is warm."""
    if work.program not in (None, "function"):
        return None
    checks = [("contains", "30 days"), ("regex", r"order \d+"), ("javascript", "output.length <= 200")]
    config = {
        "prompts": [PROMPT],
        "providers": [{"id": f"openai:chat:{MODEL}", "config": {"max_completion_tokens": 100}}],
        "defaultTest": {"assert": [{"type": kind, "value": value} for kind, value in checks]},
        "tests": [{"description": test["name"], "vars": test["vars"]} for test in tests_of(work)],
    }
    if work.program:
        write_files(work, folder)
        work = work._replace(concurrency=PROMPTFOO_WORKERS[work.cases])
        config["providers"] = [
            {"id": "file://provider.py", "config": {"pythonExecutable": str(PEERS / "venv/bin/python")}}
        ]
    write_yaml(folder / "promptfooconfig.yaml", config)
    command = [str(PEERS / "node_modules/.bin/promptfoo"), "eval", "--no-table", "--no-progress-bar", "--no-write"]
    command += [] if work.warm else ["--no-cache"]
    return command + (["--max-concurrency", str(work.concurrency)] if work.concurrency else [])


def pydantic_evals(work: Workload, folder: Path) -> list[str] | None:
    if work.warm or work.in_place or work.program not in (None, "function"):
        return None  # It has no cache, reads no config, and starts no program.
    write_files(work, folder)
    command = [str(PEERS / "venv/bin/python"), str(Path(__file__).with_name("evals.py")), work.program or MODEL]
    return command + ([str(work.concurrency)] if work.concurrency else [])


TOOLS: dict[str, Callable] = {"promptci": promptci, "promptfoo": promptfoo, "pydantic-evals": pydantic_evals}
