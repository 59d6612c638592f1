"""What a step tells the runner: annotations, outputs and the job summary."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Literal

from msgspec import Struct

from promptci.support.problems import Place

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class Annotation(Struct, frozen=True):
    level: Literal["error", "warning"]
    title: str
    message: str
    place: Place | None = None

    def softened(self) -> "Annotation":
        return Annotation("warning", self.title, self.message, self.place)

    def __str__(self) -> str:
        place = self.place or Place("")
        properties = {"file": place.path, "line": place.line, "col": place.column, "title": self.title}
        given = (f"{name}={str(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items() if value)
        return f"::{self.level} {','.join(given)}::{self.message.translate(_MESSAGE_ESCAPES)}"


@contextmanager
def commands_stopped() -> Iterator[None]:
    """The runner ignores workflow commands (`::error`) printed in this block, and in the traceback if it raises.

    The runner reads stdout and stderr in no fixed order, so stderr is sent to stdout meanwhile.
    """
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    with redirect_stderr(sys.stdout):
        yield
    print(f"\n::{token}::", flush=True)


def set_outputs(environ: Mapping[str, str], outputs: Mapping[str, object]) -> None:
    end = secrets.token_hex(16)
    _append(
        environ.get("GITHUB_OUTPUT"), "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())
    )


def add_summary(environ: Mapping[str, str], markdown: str) -> None:
    _append(environ.get("GITHUB_STEP_SUMMARY"), markdown + "\n")


def _append(path: str | None, text: str) -> None:
    if path:
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
