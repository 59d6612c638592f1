"""Fixtures for running the action."""

import pytest

from tests.fakes.checkout import Runner
from tests.fakes.github import FakeGitHub


@pytest.fixture
def github(repo):
    with FakeGitHub(repo.root) as fake:
        yield fake


@pytest.fixture
def runner(repo, github, tmp_path):
    return Runner(repo, github, tmp_path / "runner")
