"""Checks on how long an answer is."""

from pydantic import NonNegativeInt

from promptci.checks.base import Finding, Rule
from promptci.sample import Sample


class MaxWords(Rule):
    """The answer has at most this many words, split at white space."""

    name = "max_words"
    value: NonNegativeInt

    def expectation(self) -> str:
        return f"have at most {self.value} words"

    def apply(self, sample: Sample) -> Finding:
        words = len(sample.text.split())
        return Finding(words <= self.value, f"it has {words}")
