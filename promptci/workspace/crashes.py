"""What may be said in public when the user's code fails.

Its standard error and the text of its exceptions can hold any secret, under any name. So they go only to the log.
A report gets the exception's class and place, and as much of its text as stands in the repo's own code.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from promptci.support.problems import Invalid
from promptci.support.redaction import Redactor
from promptci.support.tree import Tree

SEE_THE_LOG = "the terminal or the job's log has the rest"

_MOST_LOGGED = 5
_LONGEST_TEXT = 200
_EXCEPTION = re.compile(
    r"^(?:E +|Uncaught |Exception in thread \S+ )?(?:[a-z_]\w*\.)*"
    r"(?P<kind>(?:[A-Z]+[a-z]{2,}|[A-Z]{2,5})*?(?:Error|Exception))(?: \[[A-Z_]+\])?(?:: (?P<text>.*))?$",
    re.MULTILINE,
)
_PYTHON_FRAME = re.compile(r'^  File "(.+)", line (\d+)', re.MULTILINE)
_PYTHON_EXCEPTION = re.compile(r"^(?:\w+\.)*(?P<kind>\w+)(?:: (?P<text>.*))?$", re.MULTILINE)
_OTHER_FRAME = re.compile(r"([^\s():]{1,300}\.\w{1,4}):(\d{1,6})\b")
_MISSING_MODULE = re.compile(r"No module named '[\w.]+'|Cannot find (module|package) '[@\w./-]+'")


class Crashes:
    """Every failure of one side's programs, scorers and prompt functions is worded here."""

    def __init__(self, tree: Tree, redactor: Redactor, log: Callable[[str], None]) -> None:
        self._tree, self._redactor, self._log = tree, redactor, log
        self._logged: set[str] = set()

    def process(self, message: str, output: str, folder: Path) -> str:
        """`message`, which is ours, with what is safe to show of a failed process's `output`.

        `folder` is where the side is checked out.
        """
        output = output.replace(f"{folder}{os.sep}", "")
        if not output.strip():
            return message
        if found := self._exception_in(output):
            message = f"{message}: {self._summary(*found)}"
        return self._with_log(message, output)

    def exception(self, kind: str, text: str, place: str) -> str:
        """What is safe to show of an exception that was raised at `place`, which is `file:line` or empty."""
        summary = self._summary(kind, text, place)
        return summary if not text or f": {text}" in summary else self._with_log(summary, f"{kind}: {text}")

    def _with_log(self, message: str, output: str) -> str:
        """A thousand cases may crash alike, so each message is logged once, and only the first few."""
        if message not in self._logged and len(self._logged) < _MOST_LOGGED:
            self._logged.add(message)
            side = "base" if self._tree.commit else "head"
            lines = "".join(f"\n│ {line}" for line in self._redactor.text(output).splitlines())
            self._log(f"On {side}, {self._redactor.text(message)}{lines}")
        return f"{message}; {SEE_THE_LOG}"

    def _exception_in(self, output: str) -> tuple[str, str, str] | None:
        """Python prints the innermost frame last, and then the exception. Most others begin with both."""
        if frames := list(_PYTHON_FRAME.finditer(output)):
            found, places = _PYTHON_EXCEPTION.search(output, frames[-1].end()), [each.groups() for each in frames[::-1]]
        elif found := next(reversed(list(_EXCEPTION.finditer(output))), None):
            places = _OTHER_FRAME.findall(output, found.end())
        if not found:
            return None
        own = ((path.removeprefix("//"), line) for path, line in places)  # Node writes `file://` before a path.
        place = next((f"{path}:{line}" for path, line in own if path in self._tree.paths), "")
        if _EXCEPTION.fullmatch(found["kind"]) or found["kind"] in self._code_at(place):
            return found["kind"], found["text"] or "", place
        return "an exception", "", place

    def _summary(self, kind: str, text: str, place: str) -> str:
        if missing := _MISSING_MODULE.match(text):
            public = missing[0]
        else:
            code = self._code_at(place).replace('"', "'")
            ends = [word.end() for word in re.finditer(r"\S+", text[:_LONGEST_TEXT].partition("\n")[0])]
            public = next((text[:end] for end in reversed(ends) if text[:end].replace('"', "'") in code), "")
        said = f": {public}{'' if public == text else ' …'}" if public else ""
        return kind + said + (f" (at `{place}`)" if place else "")

    def _code_at(self, place: str) -> str:
        with suppress(Invalid):
            if (path := place.rpartition(":")[0]) in self._tree.paths:
                return self._tree.read(path).decode(errors="replace")
        return ""
