"""JSONPath queries. Imported only when a suite has one."""

from functools import lru_cache
from typing import Any

import jsonpath
from jsonpath.function_extensions import ExpressionType, FilterFunction

from promptci.checks.excerpts import as_json, quoted
from promptci.checks.timed_pattern import compile_pattern
from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid


class _TimedPattern(FilterFunction):
    """The library's own `match` and `search` have no time limit, and read a bad pattern as no match."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]
    return_type = ExpressionType.LOGICAL

    def __init__(self, form: str) -> None:
        self._form = form

    def __call__(self, text: object, pattern: object) -> bool:
        if not isinstance(text, str) or not isinstance(pattern, str):
            return False
        return compile_pattern(self._form.format(pattern)).search(text) is not None


_ENVIRONMENT = jsonpath.JSONPathEnvironment(strict=True)
_ENVIRONMENT.function_extensions |= {"match": _TimedPattern(r"\A(?:{})\Z"), "search": _TimedPattern("{}")}


class Path:
    def __init__(self, written: str) -> None:
        source = written.strip()
        if not source.startswith("$"):
            source = ("$" if source.startswith((".", "[")) else "$.") + source
        try:
            query = _ENVIRONMENT.compile(source)
        except jsonpath.JSONPathError as error:
            hint = "write it like `$.items[0].name`, or `$['first-name']` for a key with other characters"
            raise Invalid(f"bad path {quoted(written)}: {error.message}", hint) from None
        except (ValueError, OverflowError):
            raise Invalid(f"bad path {quoted(written)}: a number in it is too large", "shorten it") from None
        assert isinstance(query, jsonpath.JSONPath)
        self._query = query
        self.singular = query.singular_query()

    def find(self, data: Any) -> list[Any]:
        try:
            # The library would parse a string as JSON text, so a string value is encoded first.
            return self._query.findall(as_json(data) if isinstance(data, str) else data)
        except (jsonpath.JSONPathError, Invalid) as error:
            raise Unanswered("rejected", f"the path cannot be followed: {error.message}") from None


compile_path = lru_cache(maxsize=1024)(Path)
