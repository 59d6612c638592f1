"""How near an answer's words are to a reference. No model is called."""

import unicodedata
from collections import Counter

from pydantic import Field, field_validator

from promptci.checks.base import Finding, Rule
from promptci.checks.excerpts import quoted
from promptci.checks.options import Phrase
from promptci.core.sample import Sample

# Thai, Chinese and Japanese put no space between words, so each of their characters counts as one.
_UNSPACED = r"\p{Thai}\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"(?V1)[\w&&[{_UNSPACED}]]|[\w--[{_UNSPACED}]]+"


def _words(text: str) -> Counter[str]:
    # Python's own `re` would split a Hindi word at each of its vowel signs.
    import regex

    return Counter(regex.findall(_WORD, unicodedata.normalize("NFKC", text).casefold()))


class TokenOverlap(Rule):
    """The answer shares enough words with a reference. The score is their F1, from 0 to 1.

    Order, case and punctuation do not count. In Chinese, Japanese and Thai, each character is a word.

    ```yaml
    - token_overlap: "{{ reference }}"
      threshold: 0.6
    ```
    """

    name = "token_overlap"
    value: Phrase
    """The reference."""
    threshold: float = Field(0.5, gt=0, le=1)
    """The lowest score that passes."""

    @field_validator("value")
    @classmethod
    def _has_words(cls, reference: str) -> str:
        if not _words(reference):
            raise ValueError("it has no word, so every answer would score 0")
        return reference

    @property
    def metric(self) -> str:
        return self.name

    def expectation(self) -> str:
        return f"have an overlap of at least {self.threshold:g} with {quoted(self.value)}"

    def apply(self, sample: Sample) -> Finding:
        wanted, given = _words(self.value), _words(sample.text)
        score = 2 * (wanted & given).total() / (wanted.total() + given.total())
        return Finding(score >= self.threshold, f"it is {score:.3g}", score=score)
