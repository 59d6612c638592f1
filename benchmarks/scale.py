"""Do time and memory grow in proportion to the cases? Workload E at 10,000 and 100,000 cases, in turns.

python -m benchmarks.scale
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks import mock
from benchmarks.measure import measure, middle, mock_environ
from benchmarks.peers.workloads import WORKLOADS, promptci

SIZES = (10_000, 100_000)
ROUNDS = 3


def main() -> None:
    with mock.running() as url, tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(tempfile.mkdtemp(dir=scratch)) for size in SIZES}
        commands = {size: promptci(WORKLOADS["E"]._replace(cases=size), folder) for size, folder in folders.items()}
        costs = {size: [] for size in SIZES}
        for size in SIZES * ROUNDS:
            shutil.rmtree(folders[size] / ".promptci", ignore_errors=True)
            command = [*commands[size], "--budget-tokens", "100000000"]
            costs[size].append(measure(command, folders[size], mock_environ(url, Path(scratch))))
            assert mock.calls_since_last(url) == size
    small, large = map(middle, costs.values())
    print(f"10,000 cases: {small}\n100,000 cases: {large}\nratio: {large.seconds / small.seconds:.1f}")


if __name__ == "__main__":
    main()
