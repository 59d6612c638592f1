"""How long an answer is. Limits are inclusive, and white space at either end does not count."""

import operator
from typing import ClassVar, Literal

from promptci.checks.base import Finding, Rule
from promptci.checks.options import Count
from promptci.core.sample import Sample
from promptci.support.strings import counted

_COMPARE = {"at most": operator.le, "at least": operator.ge, "exactly": operator.eq}


def _size(text: str, unit: str) -> int:
    if unit == "word":
        return len(text.split())
    if unit == "line":
        return sum(1 for line in text.splitlines() if line.strip())
    return len(text.strip())


class _Size(Rule):
    bound: ClassVar[Literal["at most", "at least", "exactly"]]
    unit: ClassVar[Literal["word", "character", "line"]]
    value: Count
    """The limit."""

    def expectation(self) -> str:
        return f"have {self.bound} {counted(self.value, self.unit)}"

    def apply(self, sample: Sample) -> Finding:
        size = _size(sample.text, self.unit)
        return Finding(_COMPARE[self.bound](size, self.value), f"it has {size:,}")


class MaxWords(_Size):
    """The answer has at most this many words, split at white space.

    For a language that is written without spaces, use [`max_length`](#max_length).

    ```yaml
    - max_words: 60
    ```
    """

    name = "max_words"
    bound = "at most"
    unit = "word"


class MinWords(_Size):
    """The answer has at least this many words, split at white space.

    ```yaml
    - min_words: 20
    ```
    """

    name = "min_words"
    bound = "at least"
    unit = "word"


class MaxTokens(MaxWords):
    """promptlab's name for `max_words`: it counts words, not the model's tokens.

    ```yaml
    - max_tokens: 60
    ```
    """

    name = "max_tokens"


class MaxLength(_Size):
    """The answer has at most this many characters.

    ```yaml
    - max_length: 280
    ```
    """

    name = "max_length"
    bound = "at most"
    unit = "character"


class MinLength(_Size):
    """The answer has at least this many characters.

    ```yaml
    - min_length: 10
    ```
    """

    name = "min_length"
    bound = "at least"
    unit = "character"


class Lines(_Size):
    """The answer has exactly this many lines that are not empty.

    ```yaml
    - lines: 3
    ```
    """

    name = "lines"
    bound = "exactly"
    unit = "line"
    value: Count
    """The number of lines."""


class MaxLines(_Size):
    """The answer has at most this many lines that are not empty.

    ```yaml
    - max_lines: 5
    ```
    """

    name = "max_lines"
    bound = "at most"
    unit = "line"


class MinLines(_Size):
    """The answer has at least this many lines that are not empty.

    ```yaml
    - min_lines: 2
    ```
    """

    name = "min_lines"
    bound = "at least"
    unit = "line"
