"""Time a whole process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROMPTCI = str(Path(sys.executable).with_name("promptci"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


# On Linux a process starts with its parent's peak memory, so a small one stands between the benchmark and the tool.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(command: Sequence[str], folder: Path, environ: Mapping[str, str]) -> Cost:
    """Memory is the peak of the largest process. The command must succeed."""
    with tempfile.TemporaryFile("w+") as output:
        timed = [sys.executable, "-S", "-c", _STOPWATCH, *command]
        code = subprocess.call(timed, cwd=folder, env=environ, stdout=output, stderr=output)
        output.seek(0)
        printed = output.read()
    if code:
        sys.exit(f"{' '.join(command)} exited {code}:\n{printed[-3000:]}")
    return Cost(*map(float, printed.split()[-2:]))


def middle(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def mock_environ(url: str, home: Path) -> dict[str, str]:
    """Nothing of the real environment but PATH, so that no tool finds a real key."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "dummy-key-0123456789",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy-key-0123456789",
        "OLLAMA_HOST": url,
    }
