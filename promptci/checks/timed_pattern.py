"""Regular expressions that cannot hang a run, for the `regex` check, JSON Schemas and JSON paths."""

from functools import lru_cache

from promptci.checks.excerpts import Span, quoted
from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid

_SECONDS = 1.0
_SECONDS_AFTER_A_TIMEOUT = 0.05
"""So that a bad pattern does not cost a second for each of a thousand answers."""


class Pattern:
    """Python's syntax, matched by the `regex` package because it has a timeout and `re` has none."""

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
