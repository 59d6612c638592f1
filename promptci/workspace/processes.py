"""For any process that runs the user's code: limits on its output, how to kill it, and how to describe its failure."""

import os
import signal
from contextlib import suppress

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
    """Like `kill_group`, and also ends descendants that started groups of their own. The leader must still run."""
    import psutil

    family = [leader]
    with suppress(psutil.Error, OSError):
        family += [child.pid for child in psutil.Process(leader).children(recursive=True)]
    for process in family:
        kill_group(process)


def how_it_ended(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def with_errors(message: str, errors: str) -> str:
    """Adds the end of standard error. Redact `errors` first: a secret that is cut in two can no longer be found."""
    tail = errors.strip()[-_SHOWN_CHARACTERS:]
    return f"{message}. Its standard error ends:\n{tail}" if tail else message
