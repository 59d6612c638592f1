"""Regular expressions, which cannot hang a run."""

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import quoted
from promptci.checks.options import Phrase
from promptci.checks.timed_pattern import compile_pattern
from promptci.core.case import Attempt
from promptci.support.strings import as_read


class Regex(Check):
    r"""The pattern matches somewhere in the answer, either as it is written or [as a reader sees it](#contains).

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

    def prepare(self, setup: Setup) -> Grader:
        pattern = compile_pattern(self.value, self.case_sensitive)

        async def grade(attempt: Attempt) -> Finding:
            text = attempt.sample.text
            span = pattern.search(text)
            if not span and (plain := as_read(text)) != text:
                text, span = plain, pattern.search(plain)
            return Finding(True, f"it has {quoted(text[slice(*span)])}", span=span) if span else Finding(False)

        return grade
