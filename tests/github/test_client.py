import time

import pytest
from msgspec import Struct

from promptci.github.client import GitHub, GitHubError, User
from tests.fakes.github import BOT, REPOSITORY, TOKEN, FakeGitHub


class Issue(Struct):
    number: int


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("promptci.github.client.sleep", taken.append)
    return taken


@pytest.fixture(params=[False, True], ids=["github.com", "enterprise"])
def server(request, tmp_path):
    with FakeGitHub(tmp_path, enterprise=request.param) as fake:
        yield fake


@pytest.fixture
def client(server, pauses):
    return GitHub(server.api_url, TOKEN, REPOSITORY)


def test_every_page_is_read(server, client):
    for _ in range(250):
        server.add_issue("title", "body")

    assert len({issue.number for issue in client.get_all("issues", Issue)}) == 250


@pytest.mark.parametrize("after_writing", [False, True])
@pytest.mark.parametrize("status", [0, 502])
def test_a_failed_post_creates_one_thing(server, client, status, after_writing):
    server.fail("POST", "issues", status, after_writing=after_writing)

    made = client.create("issues", {"title": "t"}, Issue, lambda: next(iter(client.get_all("issues", Issue)), None))

    assert list(server.issues) == [made.number]


def test_a_rate_limit_is_waited_out_unless_it_is_long(server, client, pauses):
    server.fail("GET", "issues", 403, headers={"Retry-After": "7"})
    server.fail("GET", "issues", 429)
    assert (client.get_all("issues", Issue), sum(pauses)) == ([], 67)

    hour = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3600)}
    server.fail("GET", "issues", 403, headers=hour)
    with pytest.raises(GitHubError) as caught:
        client.get_all("issues", Issue)
    assert (caught.value.forbidden, sum(pauses)) == (False, 67)


@pytest.mark.parametrize(("told", "ours"), [(True, "reviews[bot]"), (False, BOT)])
def test_who_we_are(server, client, told, ours):
    server.login, server.knows_viewer = "reviews[bot]", told

    assert [name for name in ("reviews[bot]", BOT, "reviews") if client.is_ours(User(name))] == [ours]
