"""Time a whole process."""

import os
import subprocess
import sys
import tempfile
import time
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


def measure(command: Sequence[str], folder: Path, environ: Mapping[str, str], code: int = 0) -> Cost:
    """Memory is the peak of the largest process. The command must end with `code`."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            output.seek(0)
            sys.exit(f"{' '.join(command)} exited {process.returncode}:\n{output.read().decode()[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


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
