"""The action's main job, through any server that OTHER_SERVER names. CONTRIBUTING.md says what it needs."""

import os

import pytest

pytestmark = pytest.mark.live

BRIEF = "Answer in one short sentence."


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_main_job_is_red_on_a_break_and_green_on_its_fix(repo, runner, github, api):
    url = os.environ.get("OTHER_SERVER") or pytest.skip("set OTHER_SERVER to a server with the model `smollm2`")
    tests = [{"name": "capital", "vars": {"country": "France"}, "assert": [{"contains": "Paris"}]}]
    suite = {"model": "other/smollm2", "temperature": 0, "max_tokens": 14, "tests": tests}
    repo.write("promptci.yaml", {"providers": {"other": {"base_url": url, "api": api, "key_variable": "OTHER_KEY"}}})
    repo.write("facts.promptci.yaml", suite | {"prompt_file": "prompt.txt"})
    repo.write("prompt.txt", "What is the capital of {{ country }}? " + BRIEF)
    repo.commit()
    repo.git("switch", "--quiet", "--create", "change")

    def push(prompt):
        repo.write("prompt.txt", prompt)
        repo.commit()
        return runner.run(runner.pull_request(), env={"OTHER_KEY": "sk-dummy-0123456789"})

    broken = push("Write a long essay on the cheese of {{ country }}.")
    assert (broken.code, set(broken.changes.values())) == (1, {"regressed"}), broken.log
    assert "cut off by" in github.comments(1)[0]["body"]

    mended = push("What is the capital city of {{ country }}? " + BRIEF)
    [comment] = github.comments(1)
    assert (mended.code, "No regressions" in comment["body"]) == (0, True), mended.log
    assert mended.record["spend"]["tokens"] > 0
    assert not any("no usage" in notice for notice in mended.record.get("notices", []))
