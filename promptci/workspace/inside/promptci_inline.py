"""Run Python that is written inside a config."""

import functools
import json
import math
from typing import Any


@functools.cache
def _compiled(source: str) -> Any:
    names: dict[str, Any] = {"json": json, "math": math}
    exec(source, names)
    return names["main"]


def run(source: str, *arguments: Any) -> Any:
    return _compiled(source)(*arguments)
