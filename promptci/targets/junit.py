"""Read the JUnit file of a team's own test runner."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from msgspec import Struct

from promptci.workspace.workspace import Workspace

_LONGEST_MESSAGE = 4000
_RAISED = re.compile(r'(?:failed on \w+ with ")?(?:\w+\.)*(?P<kind>[A-Z]\w+)(?:: (?P<text>.*?))?"?', re.DOTALL)
_ASSERTIONS = ("AssertionError", "Failed", "JestAssertionError")
_FRAME = re.compile(r"([^\s():]{1,300}\.\w{1,4}):(\d{1,6})\b")


class Outcome(Struct, frozen=True):
    status: Literal["passed", "failed", "skipped"]
    message: str
    place: tuple[str, int] | None
    """The test's file and line in the repo, where the runner tells them."""


def read_junit(file: Path, workspace: Workspace, folder: str) -> dict[str, Outcome]:
    """By the tests' names. Raises `OSError` or `SyntaxError`."""
    outcomes, seen = {}, Counter[str]()
    for test in ElementTree.parse(file).iter("testcase"):
        name, place = " > ".join(dict.fromkeys(filter(None, (test.get("classname"), test.get("name"))))), None
        if (mark := test.find("properties/property[@name='promptci']")) is not None:
            name, path, line = json.loads(mark.get("value", ""))
            path = path.removeprefix(f"{workspace.checkout().folder}/")
            place = (path, line + 1) if path in workspace.tree.paths else None
        else:
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
        fault = next((part for part in test if part.tag in ("failure", "error")), None)
        if fault is not None:
            outcomes[name] = Outcome("failed", _message(fault, workspace, folder), place)
        elif (skip := test.find("skipped")) is not None:
            outcomes[name] = Outcome("skipped", skip.get("message", ""), place)
        else:
            outcomes.setdefault(name, Outcome("passed", "", place))
    return outcomes


def _message(fault: ElementTree.Element, workspace: Workspace, folder: str) -> str:
    """An assertion's words are meant to be read. Those of any other exception may hold a secret, like any crash's."""
    details = (fault.text or "").replace(f"{workspace.checkout().folder}/", "").strip()
    message = fault.get("message") or details.partition("\n\n")[0]
    if message == "Assertion failed":  # promptfoo says which one, and why, only in the details.
        message = f"{message}\n{details}"
    kind, text = fault.get("type", "").rpartition(".")[2], message
    if raised := _RAISED.fullmatch(message):
        kind, text = raised["kind"], raised["text"] or ""
    elif not kind.endswith(("Error", "Exception")):
        kind = ""
    if not kind or kind in _ASSERTIONS:
        return message[:_LONGEST_MESSAGE] + "…" * (len(message) > _LONGEST_MESSAGE)
    frames = [(each, line) for path, line in _FRAME.findall(details) for each in (path, f"{folder}/{path}")]
    place = next((f"{path}:{line}" for path, line in reversed(frames) if path in workspace.tree.paths), "")
    return workspace.crashes.exception(kind, text, place)
