import pytest

from tests.drift.shop import GOOD, suite


@pytest.fixture
def shop(repo, provider):
    provider.answer = lambda call: GOOD
    repo.write("support.promptci.yaml", suite())
    repo.commit()
    return repo
