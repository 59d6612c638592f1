"""Regular expressions, which cannot hang a run."""

from functools import lru_cache

from promptci.case import Attempt
from promptci.checks.base import Check, Finding, Grade, Setup
from promptci.checks.excerpts import Span, quoted
from promptci.checks.families.text import Phrase
from promptci.errors import Invalid, Unanswered

_SECONDS = 1.0
_SECONDS_AFTER_A_TIMEOUT = 0.05
"""So that a bad pattern does not cost a second for each of a thousand answers."""


class Pattern:
    """Python's syntax, on an engine that can be stopped."""

    def __init__(self, source: str, case_sensitive: bool = True) -> None:
        import regex

        if "\b" in source:
            raise Invalid("in double quotes, `\\b` is a backspace and not a word boundary", "use single quotes")
        try:
            self._compiled = regex.compile(source, 0 if case_sensitive else regex.IGNORECASE)
        except (regex.error, OverflowError, RecursionError, ValueError) as error:
            hint = "put a backslash before a character that stands for itself"
            raise Invalid(f"bad pattern {quoted(source)}: {error}", hint) from None
        self._seconds = _SECONDS

    def search(self, text: str) -> Span | None:
        try:
            match = self._compiled.search(text, timeout=self._seconds)
        except (TimeoutError, MemoryError):
            self._seconds = _SECONDS_AFTER_A_TIMEOUT
            message = f"the pattern {quoted(self._compiled.pattern)} timed out; avoid a repeat inside a repeat"
            raise Unanswered("rejected", message) from None
        return match.span() if match else None


compile_pattern = lru_cache(maxsize=1024)(Pattern)


class Regex(Check):
    r"""The pattern matches somewhere in the answer.

    The syntax is Python's. Anchor with `^` and `$`, and set flags inline, as in `(?s)` or `(?m)`.
    A search that takes more than a second is an error.

    ```yaml
    - regex: '\bORD-\d{6}\b'
    ```
    """

    name = "regex"
    value: Phrase
    """The pattern. Single quotes keep its backslashes as they are."""
    case_sensitive: bool = True
    """Whether upper and lower case differ."""

    def expectation(self) -> str:
        return f"match {quoted(self.value)}"

    def prepare(self, setup: Setup) -> Grade:
        pattern = compile_pattern(self.value, self.case_sensitive)

        async def grade(attempt: Attempt) -> Finding:
            text = attempt.sample.text
            span = pattern.search(text)
            return Finding(True, f"it has {quoted(text[slice(*span)])}", span=span) if span else Finding(False)

        return grade
