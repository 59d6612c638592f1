"""What an answer says.

These checks see what a reader sees: curly quotes, no-break spaces and no-break hyphens match plain ones, and
zero-width characters do not count. A text with no letter or digit, such as a curly quote, is looked for as it is.
"""

import unicodedata
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import BeforeValidator

from promptci.checks.base import Finding, Rule
from promptci.checks.excerpts import Span, listed, quoted
from promptci.checks.options import Phrase
from promptci.core.sample import Sample
from promptci.support.lists import is_bracketed, list_in
from promptci.support.strings import as_read, common_start, encodable
from promptci.support.values import Text

_LONGEST_CLASS = 200


def _not_a_list(value: Any) -> Any:
    if isinstance(value, list):
        raise ValueError("it should be one text; lists go to `contains_any`, `contains_all` and `one_of`")
    return value


def _as_list(value: Any) -> Any:
    """A dataset's cell may spell a list. Any other text is a list of one."""
    if isinstance(value, str) and (is_bracketed(value) or "," in value):
        # Taken as one text, `not_contains_any: a, b` would let both through.
        if (value := list_in(value)) is None:
            raise ValueError('it may be one text or several: write a list of one or more, as in `["a", "b"]`')
    elif isinstance(value, str | int | float):
        value = [value]
    if not isinstance(value, list) or not value:
        raise ValueError("it should be a list of one or more texts, such as `[refund, return]`")
    return value


Phrases = Annotated[list[Phrase], BeforeValidator(_as_list)]


class _TextRule(Rule):
    case_sensitive: bool = False
    """Whether upper and lower case differ."""

    def _plain(self, text: str) -> str:
        # Unicode can write `é` as one character or as two. They look the same, so they have to match.
        text = unicodedata.normalize("NFC", as_read(text))
        return text if self.case_sensitive else text.lower()

    def _find(self, phrase: str, answer: str, plain_answer: str) -> Span | None:
        is_about_signs = as_read(phrase) != phrase and not any(map(str.isalnum, as_read(phrase)))
        wanted = phrase if is_about_signs else self._plain(phrase)
        start = (answer if is_about_signs else plain_answer).find(wanted)
        return None if start < 0 else (start, start + len(wanted))

    def _in_this_case(self) -> str:
        return ", matching case" if self.case_sensitive else ""


class Contains(_TextRule):
    """The answer contains the text.

    ```yaml
    - contains: 30 days
    - not_contains: As an AI
    - contains: NASA
      case_sensitive: true
    ```
    """

    name = "contains"
    value: Annotated[Phrase, BeforeValidator(_not_a_list)]
    """The text to look for."""

    def expectation(self) -> str:
        return f"contain {quoted(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        span = self._find(self.value, sample.text, self._plain(sample.text))
        return Finding(span is not None, span=span)


class ContainsAny(_TextRule):
    """The answer contains at least one of the texts. Negated, it is a list of banned words.

    ```yaml
    - contains_any: [refund, money back]
    - not_contains_any: [delve, tapestry]
    ```
    """

    name = "contains_any"
    value: Phrases
    """The texts to look for."""

    def expectation(self) -> str:
        return f"contain any of {listed(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        answer = self._plain(sample.text)
        spans = {phrase: span for phrase in self.value if (span := self._find(phrase, sample.text, answer))}
        if not spans:
            return Finding(False, "it has none of them")
        return Finding(True, f"it has {listed(list(spans))}", span=min(spans.values()))


class ContainsAll(_TextRule):
    """The answer contains every one of the texts, in any order.

    ```yaml
    - contains_all: [receipt, 30 days]
    ```
    """

    name = "contains_all"
    value: Phrases
    """The texts to look for."""

    def expectation(self) -> str:
        return f"contain all of {listed(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        answer = self._plain(sample.text)
        missing = [phrase for phrase in self.value if not self._find(phrase, sample.text, answer)]
        return Finding(not missing, f"it lacks {listed(missing)}" if missing else "it has them all")


class StartsWith(_TextRule):
    """The answer starts with the text, after any white space.

    ```yaml
    - starts_with: Dear
    ```
    """

    name = "starts_with"
    value: Phrase
    """The opening text."""

    def expectation(self) -> str:
        return f"start with {quoted(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        holds = self._plain(sample.text).lstrip().startswith(self._plain(self.value.lstrip() or self.value))
        return Finding(holds, span=(0, len(self.value)))


class EndsWith(_TextRule):
    """The answer ends with the text, before any white space.

    ```yaml
    - ends_with: "?"
    ```
    """

    name = "ends_with"
    value: Phrase
    """The closing text."""

    def expectation(self) -> str:
        return f"end with {quoted(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        answer = sample.text.rstrip()
        # A YAML block ends with a line break that its author did not mean.
        holds = self._plain(answer).rstrip().endswith(self._plain(self.value.rstrip() or self.value))
        return Finding(holds, span=(max(len(answer) - len(self.value), 0), len(answer)))


class _WholeAnswerRule(_TextRule):
    case_sensitive: bool = True
    """Whether upper and lower case differ."""

    def _in_this_case(self) -> str:
        return "" if self.case_sensitive else ", in any case"

    def _match(self, choices: list[str], sample: Sample) -> Finding:
        answer = self._plain(sample.text).strip()
        wanted = [self._plain(choice).strip() for choice in choices]
        if answer in wanted:
            return Finding(True, span=(0, len(sample.text)))
        shared = max(common_start(answer, choice) for choice in wanted)
        only_case = answer.lower() in map(str.lower, wanted)
        return Finding(False, "it differs only in case" if only_case else "", span=(shared, shared))


class Equals(_WholeAnswerRule):
    """The whole answer is the text, apart from white space at either end.

    ```yaml
    - equals: "{{ expected }}"
    ```
    """

    name = "equals"
    value: Text
    """The right answer."""

    def expectation(self) -> str:
        return f"equal {quoted(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        return self._match([self.value], sample)


class Label(_WholeAnswerRule):
    """The whole answer is the right class, as with `equals`.

    Its [metric](datasets.md) is `accuracy`. Reports give the precision, recall and F1 of each class, and the
    commonest new confusions.

    ```yaml
    - label: "{{ intent }}"
    ```
    """

    name = "label"
    negatable = False
    value: Phrase
    """The right class."""

    @property
    def metric(self) -> str:
        return "accuracy"

    def expectation(self) -> str:
        return f"be the label {quoted(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        return replace(self._match([self.value], sample), classes=(self._class(self.value), self._class(sample.text)))

    def _class(self, text: str) -> str:
        """A long text is cut at white space, so that no part of a secret is left behind."""
        name = encodable(self._plain(text).strip())
        return name if len(name) <= _LONGEST_CLASS else name[:_LONGEST_CLASS].rpartition(" ")[0] + " …"


class OneOf(_WholeAnswerRule):
    """The whole answer is one of the texts, apart from white space at either end.

    ```yaml
    - one_of: [positive, negative, neutral]
      case_sensitive: false
    ```
    """

    name = "one_of"
    value: Phrases
    """The allowed answers."""

    def expectation(self) -> str:
        return f"be one of {listed(self.value)}{self._in_this_case()}"

    def apply(self, sample: Sample) -> Finding:
        return self._match(self.value, sample)
