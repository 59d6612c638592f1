"""Both actions on a real runner and forge. `make test-forge` builds the image, and sets ACT and IMAGE."""

import json
import os
import sys
from pathlib import Path

import pytest

from promptci.github.state import read_body
from tests.shipping.forge import Act, Gitea, stage_actions
from tests.verdicts.shop import PATH, case, scripted, suite

pytestmark = pytest.mark.forge


@pytest.fixture(scope="module")
def actions(tmp_path_factory):
    stage_actions(folder := tmp_path_factory.mktemp("actions"))
    return folder


@pytest.fixture
def gitea(repo, provider):
    if not {"FORGE_URL", "FORGE_TOKEN"} <= set(os.environ):
        pytest.fail("set FORGE_URL to a Gitea that is for tests, and FORGE_TOKEN to a token with every scope")
    gitea, provider.answer = Gitea(repo), scripted()
    repo.write(PATH, suite(case("a"), case("b"), model="claude-haiku-5-5"))
    gitea.push()
    yield gitea
    gitea.api(method="DELETE")


@pytest.fixture(params=["docker", "native"])
def act(request, actions, gitea, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return Act(request.param == "native", actions, gitea, provider.environ, tmp_path)


def test_a_pull_request_keeps_one_comment_and_one_budget_over_its_pushes(repo, gitea, act, provider):
    provider.answer = scripted(head={"a": "no"})
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write("README.md", "Hello")
    gitea.push()

    harmless = act.pull_request()

    assert (harmless.passed, harmless.outputs) == (True, ("pass", "0"))
    assert (provider.calls, gitea.api("issues/1/comments")) == ([], [])

    # The checkout holds neither the base nor main, which has moved on since.
    repo.git("switch", "--quiet", "main")
    repo.edit(PATH, "system: base", "system: later")
    gitea.push()
    repo.git("switch", "--quiet", "topic")
    repo.edit(PATH, "system: base", "system: head")
    gitea.push()

    bad = act.pull_request()

    assert (bad.passed, bad.outputs) == (False, ("fail", "1"))
    assert "later" not in {call.texts[0] for call in provider.calls}
    assert "Installing promptci" not in bad.log
    [comment] = gitea.api("issues/1/comments")
    pages = gitea.pages_linked_from(comment["body"])
    assert {page.url: page.status_code for page in pages if not page.ok} == {}
    assert any(f"/src/commit/{repo.git('rev-parse', 'HEAD')}/{PATH}" in page.url for page in pages)

    repo.edit(PATH, "system: head", "system: mended")
    gitea.push()

    good = act.pull_request()

    [edited] = gitea.api("issues/1/comments")
    assert (good.passed, edited["id"], "No regressions" in edited["body"]) == (True, comment["id"], True)
    before, after = (read_body("default", each["body"])[0] for each in (comment, edited))
    assert 0 < before.total().tokens < after.total().tokens

    provider.calls.clear()
    over_budget = act.pull_request(budget_tokens=after.total().tokens)

    assert (over_budget.passed, over_budget.outputs[0], provider.calls) == (False, "incomplete", [])


def test_the_base_of_a_private_repository_is_fetched_only_with_a_valid_token(repo, gitea, act):
    before = repo.git("rev-parse", "HEAD")
    repo.edit(PATH, "system: base", "system: head")
    gitea.push()

    refused, fetched = (act.run("push", {"before": before}, **inputs) for inputs in ({"github_token": "wrong"}, {}))

    assert (refused.outputs[0], "the base could not be fetched" in refused.log) == ("error", True)
    assert (fetched.passed, fetched.outputs) == (True, ("pass", "0"))


def test_drift_keeps_its_baseline_in_a_ref_and_one_issue_until_it_is_accepted(repo, gitea, act, provider):
    def baseline():
        gitea.git("fetch", "refs/promptci/drift")
        return json.loads(repo.git("show", "FETCH_HEAD:baseline.json"))

    assert act.run("schedule").passed
    recorded = baseline()
    provider.answer = scripted({"a": "no"})

    assert act.run("schedule").outputs[0] == "fail"

    [issue] = gitea.api("issues")
    assert ([label["name"] for label in issue["labels"]], baseline()) == (["promptci-drift"], recorded)
    assert {page.status_code for page in gitea.pages_linked_from(issue["body"])} == {200}
    for number in range(55):  # More than one of Gitea's pages.
        gitea.api("issues", "POST", title=f"Other {number}")

    assert act.run("workflow_dispatch", accept_drift="true").passed

    assert gitea.api("issues/1")["state"] == "closed"
    assert baseline() != recorded
    assert len(gitea.api("labels")) == 1
