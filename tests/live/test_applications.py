"""Whole programs behind the gateway, on a real model."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.repo import PROJECT
from tests.targets.apps import STREAMING_APP, assert_regressed, sample, write_suite

pytestmark = pytest.mark.live


def test_a_real_servers_replies_stream_to_both_sdks(repo, live):
    repo.write("app.py", STREAMING_APP)
    repo.write("policy.py", "TEXT = '30 days'")
    write_suite(repo, {"min_length": 1}, allow_truncated=True)

    result = repo.run(env={"APP_MODEL": "smollm2:135m"})

    answer = sample(result)
    assert result.code == 0
    assert answer["text"] == "\n".join(call["answer"] for call in answer["exchanges"]).rstrip("\n")
    assert 3 <= answer["usage"]["output_tokens"] <= 60


def test_the_example_catches_an_edit_to_its_helper_on_a_real_model(repo, live):
    shutil.copytree(PROJECT / "examples/helpdesk", repo.root, dirs_exist_ok=True)
    repo.commit()
    repo.edit("policies.py", "within 45 days", "within a while")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = repo.compare("-k", "return_window", env={"PATH": path, "HELPDESK_MODEL": "smollm2:360m"})

    assert_regressed(result, "45 days")
