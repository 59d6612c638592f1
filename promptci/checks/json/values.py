"""Compare parsed JSON with what a suite expects."""

from collections.abc import Callable, Iterable, Iterator
from operator import eq
from typing import Any

from promptci.support.values import Bare, typed


def same_json(expected: Any, actual: Any, extra_keys: bool = False, equal: Callable[[Any, Any], bool] = eq) -> bool:
    """Types count: `1`, `"1"` and `true` all differ. An unquoted `007` or `1.10` may be the text or the number."""
    if isinstance(expected, dict):
        return (
            isinstance(actual, dict)
            and (extra_keys or len(actual) == len(expected))
            and all(
                key in actual and same_json(value, actual[key], extra_keys, equal) for key, value in expected.items()
            )
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(same_json(one, other, extra_keys, equal) for one, other in zip(expected, actual, strict=True))
        )
    if isinstance(expected, Bare) and not isinstance(actual, str):
        expected = typed(expected)
    return isinstance(expected, bool) == isinstance(actual, bool) and equal(expected, actual)


def fields_of(value: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value with the keys that lead to it. A list is one value."""
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from (((key, *keys), inner) for keys, inner in fields_of(item))
        else:
            yield (key,), item


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def enum_values(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict | list):
        for key, item in schema.items() if isinstance(schema, dict) else enumerate(schema):
            is_choice = (key == "enum" and isinstance(item, list)) or (key == "const" and isinstance(item, str))
            yield from texts_in(item) if is_choice else enum_values(item)


class Spellings:
    """Replaces a text by the known value that differs from it only in white space, such as "r\\nhr" by "rhr"."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)
        self._by_letters = {"".join(text.split()): text for text in sorted(self._known)}

    def mend(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.mend(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mend(item) for item in value]
        if isinstance(value, str) and value not in self._known:
            return self._by_letters.get("".join(value.split()), value)
        return value
