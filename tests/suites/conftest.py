import pytest

from tests.suites.author import Author


@pytest.fixture
def author(repo, provider):
    return Author(repo, provider)
