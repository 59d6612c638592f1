"""`-k`: choose cases by words in their suite, name or model, joined by `and`, `or` and `not`."""

import re
from collections.abc import Callable

from promptci.core.case import Case
from promptci.support.limits import MAX_DEPTH
from promptci.support.problems import Invalid

Matcher = Callable[[str], bool]

_TOKEN = re.compile(r'"[^"]*"|[()]|[^\s()]+')
_OPERATORS = ("and", "or", "not", "(", ")")


def case_matcher(expression: str) -> Callable[[Case], bool]:
    tokens = _TOKEN.findall(expression)[::-1]
    bad = Invalid(f"cannot read -k `{expression}`", 'join words with `and`, `or` and `not`; put other text in "quotes"')

    def take(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def joined(operator: str, part: Callable[[], Matcher]) -> Matcher:
        parts = [part()]
        while take(operator):
            parts.append(part())
        combine = any if operator == "or" else all
        return lambda text: combine(matches(text) for matches in parts)

    def alternatives(depth: int) -> Matcher:
        return joined("or", lambda: joined("and", lambda: term(depth)))

    def term(depth: int) -> Matcher:
        if depth > MAX_DEPTH:
            raise Invalid(f"-k is nested more than {MAX_DEPTH} levels deep", "flatten it")
        if take("not"):
            negated = term(depth + 1)
            return lambda text: not negated(text)
        if take("("):
            inner = alternatives(depth + 1)
            if not take(")"):
                raise bad
            return inner
        words = []
        while tokens and tokens[-1] not in _OPERATORS:
            words.append(tokens.pop().strip('"'))
        if not words:
            raise bad
        phrase = " ".join(words).casefold()
        return lambda text: phrase in text

    matches = alternatives(0)
    if tokens:
        raise bad
    return lambda case: matches(f"{case.suite}::{case.name}::{case.model_id}".casefold())
