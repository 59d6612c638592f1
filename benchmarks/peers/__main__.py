"""promptci, promptfoo and pydantic-evals on the same work, as whole processes taken in turns. Run `make bench`.

The mock's own count proves that each tool made its calls.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks import mock
from benchmarks.measure import Cost, measure, middle, mock_environ
from benchmarks.peers.workloads import QUIET, TOOLS, WORKLOADS, Workload


def race(work: Workload, tools: list[str], url: str, scratch: Path) -> dict[str, Cost]:
    entries = {}
    for name in tools:
        folder, home = scratch / name / "work", scratch / name / "home"
        for path in (folder, home):
            path.mkdir(parents=True)
        if command := TOOLS[name](work, folder):
            entries[name] = (command, folder, mock_environ(f"{url}/{work.pace}" if work.pace else url, home) | QUIET)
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
            assert calls == work.calls, f"{name} made {calls} calls"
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
                f"{costs[name]}: **{costs[name].seconds / ours.seconds:.2f}×**" if name in costs else ""
                for name in tools[1:]
            ]
            print(f"| {' | '.join([f'{letter}: {WORKLOADS[letter].title}', str(ours), *cells])} |", flush=True)


main()
