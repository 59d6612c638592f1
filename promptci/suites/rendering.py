"""What templates.py and jinja.py share, kept apart so that a suite with no template never imports Jinja."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from promptci.support.limits import MAX_RENDERED_CHARACTERS
from promptci.support.problems import Invalid, suggest

Variables = Mapping[str, Any]
Render = Callable[[Variables], str]


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """What the spellings of one column share: `Ticket text?` and `ticket_text` give the same."""
    return "_".join(re.findall(r"\w+", name.lower()))


class _Columns(dict[str, Any]):
    """Those with one prefix: the headers `inputs.q` and `inputs.a` together are the variable `inputs`."""

    def __missing__(self, key: Any) -> Any:
        return column(self, str(key))


def column(variables: Variables, name: str) -> Any:
    """A header may differ from a template's name for it in case and punctuation, or have dots. Raises `KeyError`."""
    for key in (name, lower := name.lower()):
        if key in variables:
            return variables[key]
    if parts := {key[len(name) + 1 :]: variables[key] for key in variables if key.lower().startswith(f"{lower}.")}:
        return _Columns(parts)
    if len(alike := [key for key in variables if plain_name(key) == plain_name(name)]) != 1:
        raise KeyError(name)
    return variables[alike[0]]


def not_set(name: str, variables: Variables) -> Invalid:
    nearest = suggest(name, variables)
    hint = nearest if nearest.endswith("?") else "set it under `vars:`, or add a column to the dataset"
    return Invalid(f"the variable `{name}` is not set", hint)


class TooLong(Invalid):
    def __init__(self) -> None:
        super().__init__(f"a template gives more than {MAX_RENDERED_CHARACTERS:,} characters", "shorten it or its vars")
