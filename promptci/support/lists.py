"""A list that arrives as text, as it does in a CSV cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_PYTHON_LIST_CHARACTERS
from promptci.support.problems import Invalid

_QUOTED = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(?P<another>(?=\s*['"]))?""", re.DOTALL)


def is_bracketed(text: str) -> bool:
    return text.lstrip().startswith("[") and text.rstrip().endswith("]")


def list_in(text: str) -> list[Any] | None:
    """The items, if the text is a list as JSON, Python or NumPy writes one."""
    if not is_bracketed(text):
        return None
    with suppress(Invalid):
        return list(read_json(text, "the list"))
    if len(text) > MAX_PYTHON_LIST_CHARACTERS:
        raise Invalid(
            f"a list that is not JSON has more than {MAX_PYTHON_LIST_CHARACTERS:,} characters", "write it as JSON"
        )
    # NumPy puts no commas between texts, and Python would join `'a' 'b'` into one.
    source = _QUOTED.sub(lambda found: found[0] if found["another"] is None else found[0] + ",", text.strip())
    with (
        suppress(Invalid, SyntaxError, ValueError, TypeError, RecursionError, MemoryError, OverflowError),
        warnings.catch_warnings(action="ignore"),  # About escapes that Python does not know.
    ):
        if isinstance(items := ast.literal_eval(source), list):
            return list(read_json(json.dumps(items), "the list"))
    return None
