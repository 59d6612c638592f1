"""For any process that runs the user's code: limits on its output, how to kill it, and how it ended."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_OUTPUT_BYTES = 8 * 1024 * 1024
_ERROR_TAIL_BYTES = 16_384

INSTALL_HINT = (
    "install the application's dependencies in the Python that runs promptci. The action's container does not "
    "have them, so use the native action, as in examples/workflows/application.yml"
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


@contextmanager
def killed_with_us(leader: int) -> Iterator[None]:
    """If promptci is killed inside this block, the group is too: a shell waits for our end of its pipe to close."""
    watcher = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{leader}"]
    with subprocess.Popen(watcher, stdin=subprocess.PIPE, env={}, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def how_it_ended(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def tail(errors: bytes) -> bytes:
    """The end of standard error. The cut is marked, so that the redactor looks there for the end of a secret."""
    return errors if len(errors) <= _ERROR_TAIL_BYTES else "…".encode() + errors[-_ERROR_TAIL_BYTES:]
