"""Names for tests that have none. They come from a test's content, never from its position."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptci.support.digest import digest

_WORD = re.compile(r"\w+")
_INPUT_KEYS = ("vars", "var_files", "prompt", "prompt_file", "messages", "images")


def default_names(tests: Sequence[Any]) -> list[str]:
    """A name for each test, in order. It is empty for a test that has its own name, or is not a mapping."""
    names = [_from_inputs(test) if isinstance(test, dict) and not _has_name(test) else "" for test in tests]
    # A name covers the checks only if it would otherwise be a duplicate, so editing a check rarely renames a test.
    shared = Counter(names)
    copies: Counter[str] = Counter()
    for index, name in enumerate(names):
        if name and shared[name] > 1:
            name = f"{name}_{digest(tests[index])[:4]}"
            copies[name] += 1
            names[index] = name if copies[name] == 1 else f"{name}_{copies[name]}"
    return names


def _has_name(test: dict[str, Any]) -> bool:
    return test.get("name") is not None and str(test["name"]).strip() not in ("", "~")


def _from_inputs(test: dict[str, Any]) -> str:
    inputs = [test.get(key) for key in _INPUT_KEYS]
    values = inputs[0].values() if isinstance(inputs[0], dict) else ()
    words = _WORD.findall(" ".join([str(value)[:48] for value in values if value is not None])[:48])
    return f"{'_'.join(words)[:32].lower() or 'test'}_{digest(inputs)[:6]}"
