"""A pytest plugin: it lists the tests, runs only those that are asked for, and marks the model calls of each."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_ORDER = Path(os.environ["PROMPTCI_ORDER"])
"""JSON: `listing`, and the `tests` to run. A file beside it tells promptci that the runner is pytest."""
_order = json.loads(_ORDER.read_bytes())


def pytest_configure(config: Any) -> None:
    _ORDER.with_name("pytest").touch()
    config.option.maxfail = 0  # Every case needs its result.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    if _order["tests"] is not None:
        wanted = set(_order["tests"])
        items[:] = [item for item in items if item.nodeid in wanted]
    for item in items:
        item.user_properties.append(("promptci", json.dumps([item.nodeid, str(item.path), item.location[1] or 0])))


def pytest_runtest_setup() -> None:
    """This comes after pytest has read the `skip` marks, and before it sets up any fixture."""
    if _order["listing"]:
        pytest.skip("listed by promptci")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    os.environ["PROMPTCI_TICKET"] = hashlib.sha256(item.nodeid.encode()).hexdigest()[:32]
    yield
