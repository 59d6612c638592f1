import pytest

from tests.suites.helpers import Author


@pytest.fixture
def author(repo, provider):
    return Author(repo, provider)
