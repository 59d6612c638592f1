"""What workers and programs share: their limits, their end, and the words for their faults."""

import os
import signal
from contextlib import suppress
from pathlib import Path

MAX_OUTPUT_BYTES = 8 * 1024 * 1024
ERROR_TAIL_BYTES = 8192
_SHOWN_CHARACTERS = 1200

INSTALL_HINT = (
    "install the application's dependencies beside promptci. The action's container does not have them, "
    "so run `promptci github` as a plain step, as in examples/workflows/application.yml"
)


def kill_group(leader: int) -> None:
    """End a process that was started in a session of its own, and its children."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def kill_tree(leader: int) -> None:
    """The same for a leader that still runs, and on Linux also for descendants that left its group."""
    family = [leader]
    for parent in family:
        with suppress(OSError):
            for listing in Path(f"/proc/{parent}/task").glob("*/children"):
                family += map(int, listing.read_text().split())
    for process in family:
        kill_group(process)


def how_it_ended(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def with_errors(message: str, errors: str) -> str:
    """Redact `errors` first: a secret that is cut in two can no longer be found."""
    tail = errors.strip()[-_SHOWN_CHARACTERS:]
    return f"{message}. Its standard error ends:\n{tail}" if tail else message
