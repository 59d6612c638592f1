"""Review prompt changes like code."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptci.app.api import compare, run
    from promptci.core.record import Record
    from promptci.support.problems import UsageError

__all__ = ["Record", "UsageError", "compare", "run"]

_HOMES = {"compare": "app.api", "run": "app.api", "UsageError": "support.problems", "Record": "core.record"}


def __getattr__(name: str) -> Any:
    """Imported on first use, because every command and worker process imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'promptci' has no attribute {name!r}")
    return getattr(importlib.import_module(f"promptci.{_HOMES[name]}"), name)
