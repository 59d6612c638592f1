import pytest

from tests.targets.apps import write_app

CHAIN = """
    import policy
    print(ask(policy.TEXT + ask(VARS["ticket"])))
"""


@pytest.fixture
def chain(repo, provider):
    write_app(repo, CHAIN)
    repo.write("policy.py", "TEXT = 'Within 30 days: '")
    repo.commit()
    return repo
