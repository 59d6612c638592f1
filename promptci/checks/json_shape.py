"""Answers that a program has to read. They are parsed strictly, as that program would parse them."""

from promptci.case import Attempt
from promptci.checks.base import Check, Finding, Grade, Setup
from promptci.checks.json_text import NotJson, read_json


class IsJson(Check):
    """The whole answer is JSON. A code fence, a leading word or `NaN` fails, and the message says which.

    ```yaml
    - is_json
    ```
    """

    name = "is_json"
    allow_fence: bool = False
    """Accept JSON that is wrapped in one Markdown code fence, with nothing outside it."""

    def expectation(self) -> str:
        return "be JSON"

    def prepare(self, setup: Setup) -> Grade:
        async def grade(attempt: Attempt) -> Finding:
            try:
                read_json(attempt.sample.text, self.allow_fence)
            except NotJson as fault:
                return Finding(False, fault.found, span=fault.span)
            return Finding(True)

        return grade
