"""The application under pytest."""

import asyncio
import json
import re
from pathlib import Path

import app
import pytest

CASES = json.loads(Path("cases.json").read_bytes())


@pytest.fixture(scope="session")
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_answer(runner, case):
    text = runner.run(app.answer(case["vars"]))

    assert "30 days" in text
    assert re.search(r"order \d+", text)
    assert len(text) <= 200
