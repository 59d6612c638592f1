"""Review prompt changes like code."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptci.cli.api import compare, run
    from promptci.errors import UsageError
    from promptci.record import Record

__all__ = ["Record", "UsageError", "compare", "run"]

_HOMES = {"compare": "cli.api", "run": "cli.api", "UsageError": "errors", "Record": "record"}


def __getattr__(name: str) -> Any:
    """Imported on first use, because every command and worker process imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'promptci' has no attribute {name!r}")
    return getattr(importlib.import_module(f"promptci.{_HOMES[name]}"), name)
