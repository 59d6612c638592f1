"""Teaches Jinja's lexer the variable names that it would misread, such as `user-name`.

`a-b` can also be a subtraction, so which it is depends on a test's variables. An extension's token filter could not do
this, because it is not shown the spaces that set `a - b` apart.
"""

from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import groupby

from jinja2 import TemplateSyntaxError
from jinja2.lexer import Lexer

Token = tuple[int, str, str]
"""The line, the kind and the text."""

_RESERVED = frozenset(("true", "false", "none", "True", "False", "None", "self"))
_OPERATORS = frozenset(("and", "or", "not", "in", "is", "if", "else"))
# Jinja makes each name a Python identifier, and an identifier may hold this character.
_HYPHEN = "\N{UNDERTIE}"
# Jinja would turn a carriage return into a line feed. It leaves these alone, and also counts them as white space.
_CARRIAGE_RETURN = "\x1c\x1d\x1e\x1f"


def is_name(word: str, variables: Container[str], assigned: Container[str]) -> bool:
    """Whether a word that `NameLexer.scan` found is one variable's name, even if that variable is not set."""
    if word in _RESERVED:
        return word in variables
    if word in variables or word.lower() in variables:
        return True
    left = word.partition("-")[0]
    return not (left in variables or left.lower() in variables or left in assigned or left in _OPERATORS | _RESERVED)


def variable_name(identifier: str) -> str:
    """The name as the user wrote it."""
    return identifier[:-1].replace(_HYPHEN, "-") if identifier.endswith(_HYPHEN) else identifier


class NameLexer(Lexer):
    names: Container[str] = ()
    """The ambiguous words to read as variables in the next template."""

    def tokeniter(
        self, source: str, name: str | None, filename: str | None = None, state: str | None = None
    ) -> Iterator[Token]:
        for word, tokens in _ambiguous_words(self._tokens(source, name, state), state):
            if word in self.names:
                yield tokens[0][0], "name", word.replace("-", _HYPHEN) + _HYPHEN
            else:
                yield from tokens

    def _tokens(self, source: str, name: str | None, state: str | None) -> Iterator[Token]:
        tokens = super().tokeniter(source.replace("\r", _CARRIAGE_RETURN), name, None, state)
        if "\r" not in source:
            return tokens
        return ((line, kind, text.replace(_CARRIAGE_RETURN, "\r")) for line, kind, text in tokens)

    def _normalize_newlines(self, value: str) -> str:
        """Jinja's second pass over line endings, which would also drop carriage returns."""
        return value

    def scan(self, source: str, state: str | None) -> tuple[frozenset[str], frozenset[str]]:
        """The ambiguous words, and every other name inside `{% %}`, which is where a template sets its own."""
        words, in_blocks, in_block = set(), set(), False
        with suppress(TemplateSyntaxError):  # Compiling reports it.
            for word, tokens in _ambiguous_words(self._tokens(source, None, state), state):
                if word:
                    words.add(word)
                    continue
                for _, kind, text in tokens:
                    in_block = kind == "block_begin" or (in_block and kind != "block_end")
                    if in_block and kind == "name":
                        in_blocks.add(text)
        return frozenset(words), frozenset(in_blocks)


def _is_part_of_word(token: Token) -> bool:
    _, kind, text = token
    return kind in ("name", "integer") or (kind, text) == ("operator", "-") or (kind == "float" and text.isalnum())


def _ambiguous_words(tokens: Iterator[Token], state: str | None) -> Iterator[tuple[str, list[Token]]]:
    """All the tokens in runs, each with the word that it spells if that may be a variable's name, or else with ''."""
    before = "{{" if state else ""
    for is_word, group in groupby(tokens, _is_part_of_word):
        run = list(group)
        word = "".join(text for _, _, text in run) if is_word and run[0][1] == "name" else ""
        # After `.`, `|` or `is` comes an attribute, a filter or a test, as in `items | length-1`.
        hyphenated = "-" in word and not word.endswith("-") and before not in (".", "|", "is")
        yield word if hyphenated or (word in _RESERVED and before.startswith("{{")) else "", run
        before = next((text for _, kind, text in reversed(run) if kind != "whitespace"), before)
