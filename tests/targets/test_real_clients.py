"""Whole programs on the official SDKs, which are too slow to start for the default tests."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.targets.apps import STREAMING_APP, assert_regressed, sample, write_suite


@pytest.mark.node
@pytest.mark.parametrize("program", ["anthropic.js", "openai.js"])
def test_a_streaming_node_program_in_an_npm_workspace(repo, provider, program):
    shutil.copytree(Path(__file__).parent / "node", repo.root, dirs_exist_ok=True)
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=repo.root, check=True)
    repo.write(".gitignore", "node_modules\n")
    write_suite(repo, command=["node", program])
    repo.commit()
    repo.edit("policy/index.js", "30 days", "a while")

    result = repo.compare()

    assert_regressed(result)
    assert sample(result, "base")["text"] == "refund: Returns are taken for 30 days."
    assert result.record["spend"]["tokens"] == provider.billed_tokens


@pytest.mark.install
def test_a_streaming_python_program(repo, provider):
    repo.write("app.py", STREAMING_APP)
    repo.write("policy.py", "TEXT = '30 days'")
    write_suite(repo)
    repo.commit()
    repo.write("policy.py", "TEXT = 'a while'")

    result = repo.compare(env={"APP_MODEL": "any"})

    assert_regressed(result)
    assert sample(result, "base")["text"].splitlines() == ["Say this again: 30 days"] * 3
