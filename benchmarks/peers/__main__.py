"""promptci, promptfoo and pydantic-evals on the same work, as whole processes taken in turns. Run `make bench`.

Each case has one variable and three rule checks. The mock's own count proves that each tool made its calls.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks import mock
from benchmarks.measure import PROMPTCI, Cost, measure, middle, mock_environ

MODEL = "gpt-6-luna"
PROMPT = "Answer this ticket: {{ ticket }}"
PEERS = Path(".bench").resolve()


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
QUIET = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}


def race(work: Workload, tools: list[str], url: str, scratch: Path) -> dict[str, Cost]:
    entries = {}
    for name in tools:
        folder, home = scratch / name / "work", scratch / name / "home"
        for path in (folder, home):
            path.mkdir(parents=True)
        if command := TOOLS[name](work, folder):
            entries[name] = (command, folder, mock_environ(f"{url}/slow" if work.slow else url, home) | QUIET)
    # An untimed round fills the cache where it is to be warm, and lets a tool set up its home.
    if work.warm or work.cases == 1:
        for entry in entries.values():
            measure(*entry)
    costs = {name: [] for name in entries}
    for _ in range(work.rounds):
        for name, (command, folder, environ) in entries.items():
            if not work.warm:
                shutil.rmtree(folder / ".promptci", ignore_errors=True)
            mock.calls_since_last(url)
            costs[name].append(measure(command, folder, environ))
            calls = mock.calls_since_last(url)
            assert calls == (0 if work.warm else work.cases), f"{name} made {calls} calls"
    return {name: middle(runs) for name, runs in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="?", default="".join(WORKLOADS), help="such as AC")
    parser.add_argument("--without", action="append", default=[], choices=list(TOOLS)[1:], help="leave a peer out")
    arguments = parser.parse_args()
    tools = [name for name in TOOLS if name not in arguments.without]
    print(f"| Workload | {' | '.join(tools)} |\n|---|{'--:|' * len(tools)}")
    with mock.running() as url:
        for letter in arguments.workloads:
            with tempfile.TemporaryDirectory() as scratch:
                costs = race(WORKLOADS[letter], tools, url, Path(scratch))
            ours = costs["promptci"]
            cells = [
                f"{costs[name]}: **{costs[name].seconds / ours.seconds:.2f}×**" if name in costs else "no cache"
                for name in tools[1:]
            ]
            print(f"| {' | '.join([f'{letter}: {WORKLOADS[letter].title}', str(ours), *cells])} |", flush=True)


main()
