"""What `mode: auto` does on each event, through entrypoint.py, and which commit is the base."""

import shutil
import subprocess

import pytest

from tests.fakes.github import FakeGitHub
from tests.repo import Repo

NO_KEY = {"ANTHROPIC_API_KEY": ""}
REGRESSION = {"refund": "regressed", "greeting": "still_passing"}


@pytest.fixture
def cache(shop, tmp_path):
    """Inputs that name a cache with both prompts' answers, which saves each process the import of an SDK."""
    folder = tmp_path / "cache"
    shop.repo.write("system.txt", "Returns for a while.")
    shop.repo.compare("--cache-dir", folder)
    shop.repo.git("restore", ".")
    return {"cache-dir": folder}


def test_pull_request(shop, runner, github):
    step = runner.run(shop.push_bad(), process=True)

    assert (step.code, step.changes, len(github.comments(1))) == (1, REGRESSION, 1)
    assert step.record["budget"]["per"] == "pull_request"


def test_the_pull_request_that_adds_promptci(shop, runner, cache):
    event = shop.push(files={".github/workflows/promptci.yml": "- uses: acme/promptci@v1"})

    step = runner.run(event, cache, process=True)

    assert (step.code, set(step.changes.values())) == (0, {"still_passing"})


def test_a_fork_gets_the_prompt_diff_and_is_incomplete_only_if_a_call_is_needed(shop, runner, github, provider):
    github.writable = set()

    assert runner.run(shop.push(fork=True), env=NO_KEY).code == 0
    step = runner.run(shop.push_bad(), env=NO_KEY, process=True)

    assert (step.code, step.outputs["verdict"], provider.calls) == (3, "incomplete", [])
    assert "Returns for a while." in step.summary
    commands = f"git fetch origin {github.pulls[1]['head']['sha']}\ngit push origin FETCH_HEAD:refs/heads/reviewed/1\n"
    assert commands in step.summary
    assert [mark.name for mark in step.annotations] == ["error"]


def test_a_fork_that_breaks_a_contract_fails_with_no_key(shop, runner, provider):
    contract = {"prompt_file": "tone.txt", "label": "TONE", "type": "tone.json"}
    suite = {"tone.promptci.yaml": {"contracts": [contract]}, "tone.txt": "TONE: one of: calm | bold"}
    shop.commit_on_main(suite | {"tone.json": '{"enum": ["calm", "bold"]}'})
    shop.repo.git("merge", "--quiet", "main")

    step = runner.run(shop.push(files={"tone.json": '{"enum": ["calm"]}'}, fork=True), env=NO_KEY)

    assert (step.code, "1 contract broken" in step.summary, provider.calls) == (1, True, [])


def test_dependabot_is_told_of_its_own_secrets(shop, runner, github):
    step = runner.run(shop.push_bad(author="dependabot[bot]"), env=NO_KEY)

    assert step.code == 3
    assert "Dependabot secret" in github.comments(1)[0]["body"]


def test_a_key_that_the_workflow_forgot_fails_even_under_fail_on_never(shop, runner):
    step = runner.run(shop.push_bad(), {"fail-on": "never"}, env=NO_KEY)

    assert step.code == 2
    assert "ANTHROPIC_API_KEY is not set" in step.annotations[0].message
    assert "`env:`" in step.summary


def test_a_key_but_no_right_to_comment_spends_nothing(shop, runner, github, provider):
    github.writable = set()
    event = shop.push_bad()

    refused = runner.run(event, process=True)

    assert (refused.code, provider.calls) == (2, [])
    assert all("  pull-requests: write" in text for text in (refused.summary, refused.annotations[0].message))

    github.exchanges.clear()
    per_run = runner.run(event, {"comment": "false"})
    assert (per_run.code, per_run.record["budget"]["per"], github.exchanges) == (1, "run", [])


def test_a_free_run_that_cannot_comment_keeps_its_verdict_and_warns(shop, runner, github, cache):
    github.writable = set()

    step = runner.run(shop.push_bad(), cache)

    assert step.code == 1
    assert any("pull-requests: write" in mark.message for mark in step.annotations if mark.name == "warning")


@pytest.mark.parametrize("name", ["push", "merge_group"])
def test_push_and_merge_group_compare_without_a_comment(shop, runner, github, cache, name):
    base = shop.repo.git("rev-parse", "HEAD")
    shop.push_bad()
    shop.push()
    payload = {"before": base} if name == "push" else {"merge_group": {"base_sha": base, "base_ref": "refs/heads/main"}}

    step = runner.run(runner.event(name, **payload), cache, process=True)

    assert (step.code, step.changes, step.record["base"]["commit"]) == (1, REGRESSION, base)
    assert (step.record["budget"]["per"], github.exchanges) == ("run", [])


@pytest.mark.parametrize("before", ["0" * 40, "1" * 40], ids=["new branch", "force push"])
def test_a_push_with_no_base_runs_everything(shop, runner, before):
    event = runner.event("push", before=before)

    step = runner.run(event)

    assert (step.code, step.record["mode"], step.outputs["passed"]) == (0, "run", "2")
    assert runner.run(event, {"mode": "compare"}).code == 2


def test_schedule_checks_for_drift(shop, runner, github):
    github.writable.add("contents")
    shop.repo.git("switch", "--quiet", "main")

    step = runner.run(runner.event("schedule"), process=True)

    assert (step.code, step.record["mode"]) == (0, "drift")


def test_pull_request_target_is_refused_in_every_mode(shop, runner, github, provider):
    event = shop.push_bad()
    event.name = "pull_request_target"

    steps = [
        runner.run(event, process=True),
        *(runner.run(event, {"mode": mode}) for mode in ("run", "check", "drift")),
    ]

    assert ({step.code for step in steps}, provider.calls, github.exchanges) == ({2}, [], [])
    assert "`pull_request_target`" in steps[0].summary


def test_other_events_run_everything(shop, runner, github, cache):
    shop.push_bad()
    event = runner.event("workflow_dispatch", inputs={})

    step = runner.run(event, cache, process=True)

    assert (step.code, step.record["mode"], step.outputs["failed"], github.exchanges) == (1, "run", "1", [])
    assert runner.run(event, cache | {"mode": "compare"}).changes == REGRESSION


def test_check_calls_nothing_and_posts_nothing(shop, runner, github, provider):
    step = runner.run(shop.push_bad(), {"mode": "check"}, env=NO_KEY)

    assert (step.code, provider.calls, github.writes) == (0, [], [])


@pytest.mark.parametrize("depth", [1, 2, 0], ids=["depth 1", "depth 2", "full"])
@pytest.mark.parametrize("checked_out", ["test merge", "head", "test merge and a local commit"])
def test_the_base_matches_the_checkout(shop, runner, github, provider, checked_out, depth):
    """Main moves on, and the head is itself a merge of an earlier main. Main's changes are never the PR's."""
    shop.push()
    merged_in = shop.commit_on_main({"system.txt": "Returns within 30 days!"})
    shop.push(files={"notes.txt": "More"})
    shop.repo.git("merge", "--quiet", "--no-edit", "main")
    tip = shop.commit_on_main({"system.txt": "No returns."})
    event = runner.pull_request()
    job = runner.job(event, depth=depth, commit=github.pulls[1]["head"]["sha"] if checked_out == "head" else None)
    if "local" in checked_out:
        Repo(job.workspace).commit()
    before = sorted((job.workspace / ".git").rglob("*"))

    step = job.run()

    assert step.record["base"]["commit"] == (merged_in if checked_out == "head" else tip)
    assert (step.code, set(step.changes.values()), provider.calls) == (0, {"unchanged"}, [])
    assert sorted((job.workspace / ".git").rglob("*")) == before
    assert bool(github.fetches) == (depth == 1 or (depth == 2 and checked_out != "test merge"))


def test_a_partial_clone_is_compared(shop, runner):
    event = shop.push_bad()
    shop.repo.git("config", "uploadpack.allowFilter", "true")
    shop.repo.git("update-ref", "refs/heads/merge", event.sha)
    job = runner.job(event)
    shutil.rmtree(job.workspace)
    shop.repo.git("clone", "--quiet", "--filter=blob:none", "--branch=merge", shop.repo.root.as_uri(), job.workspace)
    Repo(job.workspace).git("remote", "set-url", "origin", f"{runner.github.url}/acme/shop")

    assert job.run().changes == REGRESSION


def test_a_checkout_that_is_not_the_pull_request_is_never_green(shop, runner, provider):
    earlier = shop.push_good()
    event = shop.push_bad()
    of_main = runner.run(event, commit=shop.repo.git("rev-parse", "main"))
    event.sha = earlier.sha
    stale = runner.run(event)
    job = runner.job(event)
    shutil.rmtree(job.workspace / ".git")
    absent = job.run()

    assert (of_main.code, stale.code, absent.code, provider.calls) == (2, 2, 2, [])
    assert "holds no change to review" in of_main.log
    assert "test merge holds" in stale.log
    assert "actions/checkout" in absent.log


def test_a_base_that_cannot_be_fetched_is_an_error_not_a_full_run(shop, runner, provider):
    base = shop.repo.git("rev-parse", "HEAD")
    shop.push_bad()

    step = runner.run(runner.event("push", before=base), {"github-token": "another-dummy-token"})

    assert (step.code, provider.calls) == (2, [])
    assert "contents: read" in step.log


def test_a_fetch_outlives_an_outage_and_a_header_left_in_gits_settings(shop, runner, github, tmp_path, monkeypatch):
    monkeypatch.setattr("promptci.github.clone.sleep", lambda seconds: None)
    (tmp_path / "gitconfig").write_text(f'[http "{github.url}/"]\nextraheader = Authorization: Basic b2xk\n')
    github.fail("GIT", "", 503, times=2)

    step = runner.run(shop.push(), env={"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")})

    assert (step.code, bool(github.fetches)) == (0, True)


def test_the_bases_code_runs_from_a_fetched_commit(shop, runner):
    tests = [{"name": "refund", "assert": [{"contains": "30 days"}]}]
    suite = {"model": "ollama/small", "prompt_function": "prompts.py:build", "tests": tests}
    shop.commit_on_main({"code.promptci.yaml": suite, "prompts.py": "def build(*_, **__): return '30 days'"})
    shop.repo.git("merge", "--quiet", "main")

    step = runner.run(shop.push(files={"prompts.py": "def build(*_, **__): return 'never'"}), {"paths": "code.*"})

    assert step.changes == {"refund": "regressed"}


def test_enterprise_server(shop, runner, repo):
    with FakeGitHub(repo.root, enterprise=True) as runner.github:
        runner.github.login = "reviews[bot]"
        runner.run(shop.push_bad())
        runner.run(shop.push_good())

        [comment] = runner.github.comments(1)
    assert "No regressions" in comment["body"]


def test_a_monorepo_has_a_comment_and_a_budget_for_each_key(shop, runner, github):
    suite = {"model": "ollama/small", "prompt": "Hi", "tests": [{"name": "hello", "assert": [{"contains": "Hi"}]}]}
    event = shop.push(files={f"{name}/x.promptci.yaml": suite for name in ("a", "a-b", "c --> d")})

    steps = [runner.run(event, {"paths": name, "comment-key": name}) for name in ("a", "a-b", "c --> d", "a")]

    spent = steps[0].record["spend"]["tokens"]
    assert [step.record["suites"] for step in steps[:2]] == [["a/x.promptci.yaml"], ["a-b/x.promptci.yaml"]]
    assert [step.record["budget"]["used"]["tokens"] for step in steps] == [spent, spent, spent, 2 * spent]
    assert [comment["body"].count("-->", 0, comment["body"].index("\n")) for comment in github.comments(1)] == [1, 1, 1]


def test_a_checkout_in_a_subfolder(shop, runner):
    job = runner.job(shop.push_bad(), {"working-directory": "app"})
    subprocess.run("mv workspace app && mkdir workspace && mv app workspace", shell=True, cwd=job.folder, check=True)

    step = job.run()

    assert (step.changes, step.annotations[1].properties["file"]) == (REGRESSION, "support.promptci.yaml")
