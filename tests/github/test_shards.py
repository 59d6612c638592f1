"""A plan job, a matrix of shards and a merge job."""

import json
import shutil
from itertools import count

import pytest

from tests.fakes.provider import Reply
from tests.github.charges import charged
from tests.waiting import wait_until

TESTS = [
    {"name": f"t{n}", "vars": {"n": n}, "assert": [{"contains": "30 days" if n == 3 else "Ret"}]} for n in range(12)
]
FOUR = {"shard": "plan/4"}


class Workflow:
    def __init__(self, runner, event, inputs, run_id, attempt=1):
        self.runner, self.event, self.run_id = runner, event, run_id
        self.plan = self.run({"shard": "plan/2"} | inputs, attempt)
        self.lease = self.plan.outputs.get("lease", "")
        self.artifacts = []

    def run(self, inputs, attempt=1, **options):
        return self.runner.run(self.event, inputs, run_id=self.run_id, attempt=attempt, depth=2, **options)

    def shards(self, attempt=1, **options):
        matrix = json.loads(self.plan.outputs["shards"])
        steps = [self.run({"shard": shard, "lease": self.lease}, attempt, **options) for shard in matrix]
        self.artifacts += [path for step in steps for path in step.workspace.glob("promptci-results/shard-*.json")]
        return steps

    def merge(self, attempt=1):
        job = self.runner.job(self.event, {"shard": "merge", "lease": self.lease}, run_id=self.run_id, attempt=attempt)
        shutil.rmtree(job.workspace)
        (job.workspace / "promptci-results").mkdir(parents=True)
        for path in self.artifacts:
            shutil.copy(path, job.workspace / "promptci-results")
        return job.run()


@pytest.fixture
def workflow(shop, runner):
    suite = {"model": "claude-haiku-5-5", "max_tokens": 50, "system_file": "system.txt", "prompt": "{{ n }}"}
    shop.commit_on_main({"support.promptci.yaml": suite | {"tests": TESTS}})
    shop.repo.git("merge", "--quiet", "main")
    run_ids = count(1)
    return lambda event, inputs=None: Workflow(runner, event, inputs or {}, next(run_ids))


def test_four_shards_give_one_runs_verdict_in_one_comment(shop, runner, workflow, github, provider):
    event = shop.push_bad()
    split = workflow(event, FOUR)
    assert ("Plan: 12 cases" in github.comments(1)[0]["body"], provider.calls) == (True, [])
    github.exchanges.clear()
    assert ([step.code for step in split.shards()], github.exchanges) == ([0] * 4, [])

    merged = split.merge()

    assert "1 case regressed" in github.comments(1)[0]["body"]
    assert charged(github).tokens == provider.billed_tokens == int(merged.outputs["tokens-spent"])
    whole = runner.run(event, {"comment": "false"})
    assert (merged.code, list(merged.changes.items())) == (whole.code, list(whole.changes.items()))


def test_shards_stay_within_one_budget_over_several_pushes(shop, workflow, github, provider):
    provider.answer = lambda call: Reply("Returns in 30 days", input_tokens=250, output_tokens=40)
    codes = []
    for number in range(4):
        split = workflow(shop.push(f"Version {number}. " + "Be kind. " * 30), FOUR | {"budget-tokens": 22_000})
        split.shards()
        codes.append(split.merge().code)
        assert provider.billed_tokens == charged(github).tokens <= 22_000

    assert (codes[0], codes[-1]) == (0, 3)


@pytest.mark.parametrize("lost", [1, 2])
def test_a_missing_shard_is_incomplete_and_keeps_its_share(shop, workflow, github, lost):
    split = workflow(shop.push_good(), {"budget-tokens": 60_000})
    split.shards()
    split.artifacts = [path for path in split.artifacts if int(path.name.split("-")[1]) > lost]

    merged = split.merge()

    assert (merged.code, charged(github).tokens) == (3, lost * 30_000 + merged.record["spend"]["tokens"])


def test_shards_that_stop_on_a_missing_key_are_charged_nothing(shop, workflow, github):
    split = workflow(shop.push_good())

    codes = {step.code for step in split.shards(env={"ANTHROPIC_API_KEY": ""})}

    assert (codes, split.merge().code, charged(github).tokens) == ({2}, 3, 0)


def test_a_killed_shard_is_charged_what_it_spent_and_at_most_a_quarter_of_its_share_more(
    shop, runner, workflow, github, provider
):
    split = workflow(shop.push_good(), {"shard": "plan/1", "budget-tokens": 40_000})
    provider.answer = lambda call: Reply("Returns", delay=60)
    job = runner.job(split.event, {"shard": "1/1", "lease": split.lease}, run_id=split.run_id, depth=2)
    with job.spawn() as process:
        wait_until(lambda: provider.calls)
        process.kill()
    split.artifacts = list(job.workspace.glob("promptci-results/shard-*.json"))

    assert split.merge().code == 3
    assert provider.billed_tokens <= charged(github).tokens <= 10_000


def test_re_running_failed_jobs_cannot_spend_a_lease_twice(shop, workflow, github, provider):
    split = workflow(shop.push_bad())
    split.shards()
    split.merge()
    billed = provider.billed_tokens

    again = split.shards(attempt=2)

    assert ({step.code for step in again}, "Re-run all jobs" in again[0].summary) == ({2}, True)
    assert (split.merge(attempt=2).code, provider.billed_tokens, charged(github).tokens) == (1, billed, billed)


def test_an_earlier_attempts_records_do_not_settle_a_new_lease(shop, runner, workflow, github):
    first = workflow(shop.push_good())
    first.shards()
    first.merge()
    second = Workflow(runner, first.event, {}, first.run_id, attempt=2)
    second.artifacts = first.artifacts

    leased = charged(github).tokens

    assert (second.merge(attempt=2).code, charged(github).tokens) == (3, leased)


def test_a_run_that_is_cancelled_after_its_plan_loses_only_what_it_could_have_needed(shop, workflow, github):
    workflow(shop.push_good(), {"budget-tokens": 5_000_000})

    assert 0 < charged(github).tokens < 200_000


def test_a_change_to_no_case_takes_no_lease(shop, workflow, github):
    split = workflow(shop.push())
    split.shards()

    assert (split.merge().code, github.writes) == (0, [])


def test_a_failed_plan_job_fails_the_merge(shop, workflow, github):
    github.writable = set()

    split = workflow(shop.push_bad())

    assert (split.plan.code, split.merge().code) == (2, 2)


def test_a_plan_job_that_fails_after_writing_its_lease_gives_it_back(shop, workflow, github):
    def fail_after_posting(sent):
        if sent.method == "POST" and sent.path.endswith("comments"):
            github.fail("GET", "comments", 503, times=4)

    github.before_reply = fail_after_posting

    assert (workflow(shop.push_bad()).plan.code, charged(github).tokens) == (2, 0)


def test_a_fork_is_incomplete(shop, workflow, github):
    github.writable = set()
    split = workflow(shop.push_bad(fork=True))
    split.shards(env={"ANTHROPIC_API_KEY": ""})

    merged = split.merge()

    assert (merged.code, merged.summary.count("A fork's runs get no secrets")) == (3, 1)


def test_a_push_is_split_under_a_budget_for_the_run(shop, runner, workflow):
    base = shop.repo.git("rev-parse", "HEAD")
    shop.push_bad()
    split = workflow(runner.event("push", before=base), {"budget-tokens": 90_001})
    split.shards()

    merged = split.merge()

    assert (merged.code, merged.record["budget"]["limit"]["tokens"]) == (1, 90_001)
