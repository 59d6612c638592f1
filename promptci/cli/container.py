"""The container's start. It runs as root in someone else's folder, and has to leave that folder theirs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from promptci.cli import main

_CLOCK_MARGIN_SECONDS = 2


def start(arguments: Sequence[str]) -> None:
    """The action with no arguments, and the command line with them."""
    with files_handed_back(Path(os.environ.get("GITHUB_WORKSPACE", "."))):
        main.start(list(arguments) or ["github"])


@contextmanager
def files_handed_back(workspace: Path) -> Iterator[None]:
    """What root creates there in this block, through the user's programs too, goes to the workspace's owner."""
    since = time.time() - _CLOCK_MARGIN_SECONDS
    try:
        yield
    finally:
        with suppress(OSError):
            if os.geteuid() == 0 and (owner := workspace.stat()).st_uid != 0:
                _hand_back(workspace, since, owner)


def _hand_back(workspace: Path, since: float, owner: os.stat_result) -> None:
    for folder, children, files in os.walk(workspace):
        # A new entry changes its folder's time, so the files of other folders need no look.
        if os.lstat(folder).st_mtime < since:
            continue
        for name in (*children, *files):
            with suppress(OSError):
                found = os.lstat(path := os.path.join(folder, name))
                if found.st_uid == 0 and found.st_ctime >= since:
                    os.lchown(path, owner.st_uid, owner.st_gid)
