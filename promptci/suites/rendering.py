"""What templates.py and jinja.py share, kept apart so that a suite with no template never imports Jinja."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from promptci.support.limits import MAX_RENDERED_CHARACTERS
from promptci.support.problems import Invalid

Variables = Mapping[str, Any]
Render = Callable[[Variables], str]


def show(value: Any) -> str:
    """A value as it reaches the prompt: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class TooLong(Invalid):
    def __init__(self) -> None:
        super().__init__(f"a template gives more than {MAX_RENDERED_CHARACTERS:,} characters", "shorten it or its vars")
