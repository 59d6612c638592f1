"""The workloads, and how each tool is set up for one. Each case has one variable and three rule checks."""

import json
import subprocess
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
    slow: bool = False
    warm: bool = False
    rounds: int = 5


WORKLOADS = {
    "A": Workload("1 case", 1, rounds=9),
    "B": Workload("200 cases, 500 ms replies, default settings", 200, slow=True, rounds=3),
    "C": Workload("2,000 cases, 64 at a time", 2000, 64),
    "D": Workload("C from a warm cache", 2000, 64, warm=True, rounds=3),
    "E": Workload("10,000 cases, 64 at a time", 10_000, 64, rounds=3),
}


def tests_of(work: Workload) -> list[dict]:
    return [{"name": f"case_{n}", "vars": {"ticket": f"Can I return item {n}?"}} for n in range(work.cases)]


def write_yaml(path: Path, data: dict) -> None:
    path.write_text(yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False))


def promptci(work: Workload, folder: Path) -> list[str]:
    """The cache, the budget and prices stay on."""
    checks = [{"contains": "30 days"}, {"regex": r"order \d+"}, {"max_length": 200}]
    suite = {"model": MODEL, "max_tokens": 100, "prompt": PROMPT, "assert": checks, "tests": tests_of(work)}
    write_yaml(folder / "support.promptci.yaml", suite)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return [PROMPTCI, "run", *(["--concurrency", str(work.concurrency)] if work.concurrency else [])]


def promptfoo(work: Workload, folder: Path) -> list[str]:
    """No table, progress bar or stored history, and no cache but where the workload is warm."""
    checks = [("contains", "30 days"), ("regex", r"order \d+"), ("javascript", "output.length <= 200")]
    config = {
        "prompts": [PROMPT],
        "providers": [{"id": f"openai:chat:{MODEL}", "config": {"max_completion_tokens": 100}}],
        "defaultTest": {"assert": [{"type": kind, "value": value} for kind, value in checks]},
        "tests": [{"description": test["name"], "vars": test["vars"]} for test in tests_of(work)],
    }
    write_yaml(folder / "promptfooconfig.yaml", config)
    command = [str(PEERS / "node_modules/.bin/promptfoo"), "eval", "--no-table", "--no-progress-bar", "--no-write"]
    command += [] if work.warm else ["--no-cache"]
    return command + (["--max-concurrency", str(work.concurrency)] if work.concurrency else [])


def pydantic_evals(work: Workload, folder: Path) -> list[str] | None:
    if work.warm:
        return None  # It has no cache.
    (folder / "cases.json").write_text(json.dumps(tests_of(work)))
    command = [str(PEERS / "venv/bin/python"), str(Path(__file__).with_name("evals.py")), MODEL]
    return command + ([str(work.concurrency)] if work.concurrency else [])


TOOLS: dict[str, Callable] = {"promptci": promptci, "promptfoo": promptfoo, "pydantic-evals": pydantic_evals}
