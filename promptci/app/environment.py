"""The `.env` files: the one that a local run takes settings from, and those that the user's own code may read."""

import io
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from promptci.support.problems import Place, Problem, UsageError

_READ_BY_PROGRAMS = (".env", ".env.local")
_environment_lock = threading.Lock()


@contextmanager
def local_environment(folder: Path) -> Iterator[Mapping[str, str]]:
    """The process's environment, with the nearest `.env` added to it until the block ends.

    The settings have to be in the real environment, because the SDKs sign in from there.
    Runs in other threads wait meanwhile, so that none starts with another project's keys.
    """
    settings = _nearest_settings(folder.resolve())
    with _environment_lock:
        added = {name: value for name, value in settings.items() if name not in os.environ}
        environ = {**added, **os.environ}
        if added:
            try:
                os.environ.update(added)
                yield environ
            finally:
                for name in added:
                    os.environ.pop(name, None)
            return
    yield environ


def _nearest_settings(folder: Path) -> dict[str, str]:
    """From `folder` up to the repo's root."""
    places = [folder, *folder.parents]
    top = next((depth for depth, place in enumerate(places) if (place / ".git").exists()), 0)
    file = next((place / ".env" for place in places[: top + 1] if (place / ".env").is_file()), None)
    try:
        text = file.read_text("utf-8-sig") if file else ""
    except UnicodeDecodeError:
        raise UsageError(Problem("this file is not UTF-8 text", "save it again as UTF-8", Place(str(file)))) from None
    settings = _settings_in(text) if text else {}
    # The message shows neither the line nor the name, which may be part of a secret.
    for name, value in settings.items():
        if "=" in name or "\0" in name + value:
            fault = "a name here holds `=`" if "=" in name else "this line holds a NUL character"
            line = text.count("\n", 0, text.find(name if "=" in name else "\0")) + 1
            raise UsageError(Problem(fault, "write `NAME=value`, and save the file as UTF-8", Place(str(file), line)))
    return settings


def dotenvs_above(root: Path, suites: Iterable[str]) -> Iterator[dict[str, str]]:
    """A program may load these and print a secret that is in none of promptci's own variables."""
    folders = {folder for suite in suites for folder in PurePosixPath(suite).parents}
    for file in (root / folder / name for folder in folders for name in _READ_BY_PROGRAMS):
        # What promptci cannot read, the programs that it starts cannot either.
        with suppress(PermissionError):
            if file.is_file():
                yield _settings_in(file.read_text("utf-8-sig", "replace"))


def _settings_in(text: str) -> dict[str, str]:
    import dotenv

    # A `$` in a key is a character like any other.
    values = dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
