"""Whole programs on the official SDKs, which are too slow to start for the default tests."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.targets.apps import STREAMING_APP, assert_regressed, calls_of, meeting, sample, tickets, write_suite


@pytest.fixture
def node(repo):
    shutil.copytree(Path(__file__).parent / "node", repo.root, dirs_exist_ok=True)
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=repo.root, check=True)
    repo.write(".gitignore", "node_modules\n")


@pytest.mark.node
def test_a_node_service_answers_many_samples_at_once(repo, provider, node):
    service = {"command": ["node", "service.js"], "answer": "$.reply"}
    repo.write("app.promptci.yaml", {"service": service, "assert": [{"contains": "30 days"}], "tests": tickets(6)})
    repo.commit()
    repo.edit("policy/index.js", '"Returns are taken for 30 days."', "`Returns are taken for ${30} days.`")
    meeting(provider, 6)

    refactored = repo.compare()
    repo.edit("policy/index.js", "${30} days", "a while")
    broken = repo.compare()

    assert (refactored.code, set(refactored.changes.values())) == (0, {"still_passing"})
    assert [calls[0] for calls in calls_of(refactored).values()] == [f"<{n}>" for n in range(6)]
    assert_regressed(broken)
    assert sum(result.record["spend"]["tokens"] for result in (refactored, broken)) == provider.billed_tokens


@pytest.mark.node
@pytest.mark.parametrize("program", ["anthropic.js", "openai.js"])
def test_a_streaming_node_program_in_an_npm_workspace(repo, provider, node, program):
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
