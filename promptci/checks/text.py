"""Checks on what an answer says."""

from promptci.checks.base import Finding, Rule
from promptci.sample import Sample
from promptci.values import Text


class Contains(Rule):
    """The answer contains the text, in any case."""

    name = "contains"
    value: Text

    def expectation(self) -> str:
        return f"contain `{self.value}`"

    def apply(self, sample: Sample) -> Finding:
        return Finding(self.value.lower() in sample.text.lower())


class StartsWith(Rule):
    """The answer starts with the text, in any case, after any leading white space."""

    name = "starts_with"
    value: Text

    def expectation(self) -> str:
        return f"start with `{self.value}`"

    def apply(self, sample: Sample) -> Finding:
        return Finding(sample.text.strip().lower().startswith(self.value.lower()))


class Equals(Rule):
    """The answer is exactly the text, apart from white space at either end."""

    name = "equals"
    value: Text

    def expectation(self) -> str:
        return f"equal `{self.value}`"

    def apply(self, sample: Sample) -> Finding:
        return Finding(sample.text.strip() == self.value.strip())
