"""Fixtures for running the action."""

import pytest

from tests.fakes.github import FakeGitHub
from tests.fakes.runner import Runner


@pytest.fixture
def github(repo):
    with FakeGitHub(repo.root) as fake:
        yield fake


@pytest.fixture
def runner(repo, github, tmp_path):
    return Runner(repo, github, tmp_path / "runner")
