"""Names for tests that have none. They come from a test's content, never from its position."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptci.support.digest import digest

_WORD = re.compile(r"\w+")
_ASKED = ("vars", "var_files", "prompt", "prompt_file", "messages", "images")


def default_names(tests: Sequence[Any]) -> list[str]:
    """One for each test as it was written, and empty for one that has its own or is malformed."""
    names = [_from_question(test) if isinstance(test, dict) and not _has_name(test) else "" for test in tests]
    # Checks are left out of a name where they can be, so that a test keeps it when they are edited.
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


def _from_question(test: dict[str, Any]) -> str:
    asked = [test.get(key) for key in _ASKED]
    values = asked[0].values() if isinstance(asked[0], dict) else ()
    words = _WORD.findall(" ".join([str(value)[:48] for value in values if value is not None])[:48])
    return f"{'_'.join(words)[:32].lower() or 'test'}_{digest(asked)[:6]}"
