"""The `.env` files that the user's own code may read. Their secrets are in no variable of promptci's."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_NAMES = (".env", ".env.local")


def dotenvs_above(root: Path, suites: Iterable[str]) -> Iterator[dict[str, str]]:
    folders = {folder for suite in suites for folder in PurePosixPath(suite).parents}
    for file in (root / folder / name for folder in folders for name in _NAMES):
        # What promptci cannot read, the programs that it starts cannot either.
        with suppress(PermissionError):
            if file.is_file():
                import dotenv

                text = io.StringIO(file.read_text("utf-8-sig", "replace"))
                settings = dotenv.dotenv_values(stream=text, interpolate=False)
                yield {name: value for name, value in settings.items() if value}
