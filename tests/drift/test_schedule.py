import re
import subprocess
from datetime import date, timedelta
from itertools import cycle

import pytest

from tests.drift.shop import BAD, GOOD, MODEL, suite
from tests.fakes.provider import Reply, http_error

REF = "refs/promptci/drift"


@pytest.fixture
def week(shop, runner, github, tmp_path):
    """One run on a fresh checkout, with the cache that earlier runs left."""
    github.writable = {"contents", "issues"}

    def run(event="schedule", **inputs):
        named = {name.replace("_", "-"): value for name, value in inputs.items()}
        return runner.run(runner.event(event), {"cache-dir": tmp_path / "cache", **named})

    return run


def states(github):
    return [issue["state"] for issue in github.issues.values()]


def test_weeks_of_quiet_drift_recovery_and_retirement(week, shop, github, provider, tmp_path):
    assert shop.run("--cache-dir", tmp_path / "cache").code == 0
    first = week()
    assert (first.code, set(first.changes.values())) == (0, {"added"})
    assert "Recorded a baseline" in first.summary
    recorded = shop.git("rev-parse", REF)

    for _ in range(2):
        quiet = week()
        assert (quiet.code, set(quiet.changes.values()), github.issues) == (0, {"still_passing"}, {})

    provider.answer = lambda call: BAD
    assert (week().code, states(github)) == (1, ["open"])
    issue = github.issues[1]
    assert "1 case regressed" in issue["title"]
    assert all(part in issue["body"] for part in ("refund", BAD, "accept-drift"))

    shop.git("remote", "add", "origin", ".")
    subprocess.run(re.search("`(git fetch.+)`", issue["body"])[1], shell=True, cwd=shop.root, check=True)
    assert shop.promptci("drift", "-k", "refund").code == 1

    assert (week().code, states(github), github.comments(1)) == (1, ["open"], [])

    provider.answer = lambda call: GOOD
    assert (week().code, states(github)) == (0, ["closed"])

    last_day = date.today() + timedelta(30)
    provider.models[MODEL] = {"id": MODEL, "lifecycle": "deprecated", "retires_at": f"{last_day}T00:00:00Z"}
    assert (week().code, states(github)) == (0, ["closed", "open"])
    assert "retiring" in github.issues[2]["title"]
    assert str(last_day) in github.issues[2]["body"]

    provider.models.clear()
    assert (week().code, states(github)) == (0, ["closed", "open"]), "a failed look-up is no reprieve"

    provider.answer = lambda call: BAD
    week()
    assert (states(github), len(github.comments(2))) == (["closed", "open"], 1)
    assert shop.git("rev-parse", REF) == recorded


def test_an_alarm_outlasts_luck_an_outage_and_being_closed_until_it_is_accepted(week, github, provider):
    week()
    provider.answer = lambda call: BAD
    week()
    evidence = github.issues[1]["body"]

    provider.answer = lambda call: http_error(500, headers={"x-should-retry": "false"})
    assert (week().code, states(github), github.issues[1]["body"]) == (3, ["open"], evidence)

    answers = cycle([GOOD, BAD, BAD])
    provider.answer = lambda call: next(answers) if "refund" in call.prompt else GOOD
    github.issues[1]["state"] = "closed"
    assert (week().code, states(github)) == (1, ["open"])

    provider.answer = lambda call: BAD
    assert (week("workflow_dispatch", accept_drift="true").code, states(github)) == (0, ["closed"])
    assert (week().changes["refund"], states(github)) == ("still_failing", ["closed"])


def test_a_lost_baseline_is_reported_and_not_replaced(week, shop, github, provider):
    week()
    shop.git("update-ref", "-d", REF)
    provider.calls.clear()

    assert (week().code, provider.calls, shop.git("for-each-ref", REF)) == (3, [], "")
    assert "lost" in github.issues[1]["title"]
    assert (week("workflow_dispatch", accept_drift="true").code, states(github)) == (0, ["closed"])


def test_an_edited_case_starts_anew_while_the_others_keep_their_baseline(week, shop, github, provider):
    week()
    shop.edit("support.promptci.yaml", "sorry", "regret")
    shop.commit()
    provider.answer = lambda call: BAD

    edited = week()

    assert edited.changes == {"refund": "regressed", "greeting": "added"}
    assert "Edited since the baseline" in edited.summary
    assert week().changes == {"refund": "regressed", "greeting": "still_passing"}


def test_a_committed_baseline_wins_and_needs_no_push(week, shop, github, provider):
    week()
    provider.answer = lambda call: BAD
    shop.promptci("drift", "--update-baseline")
    shop.commit()
    github.writable.remove("contents")

    assert week().changes["refund"] == "still_failing"
    refused = week("workflow_dispatch", accept_drift="true")
    assert (refused.code, "--update-baseline" in refused.log) == (2, True)


def test_a_job_that_cannot_keep_the_baseline_spends_nothing(week, github, provider):
    github.writable.remove("contents")

    step = week()

    assert (step.code, provider.calls) == (2, [])
    assert "contents: write" in step.log


def test_a_job_that_cannot_write_issues_fails_before_there_is_drift_to_miss(week, github):
    github.writable.remove("issues")

    step = week()

    assert (step.code, "issues: write" in step.summary) == (3, True)


def test_a_new_served_model_opens_one_issue_whatever_gets_in_the_way(week, github, provider):
    week()
    github.add_issue("Copied", "<!-- promptci-drift alarms: 0123456789 -->")
    github.fail("POST", "issues$", after_writing=True)
    provider.answer = lambda call: Reply(GOOD, model="@everyone <img src=x>")

    assert (week().code, states(github)) == (0, ["open", "open"])
    assert (github.issues[1]["title"], "served model" in github.issues[2]["title"]) == ("Copied", True)
    assert "by @everyone" not in github.issues[2]["body"]


def test_a_model_that_is_gone_opens_the_issue(week, github, provider):
    week()
    provider.answer = lambda call: http_error(404, f"model: {MODEL}", type="not_found_error")

    assert (week().code, "a model is gone" in github.issues[1]["title"]) == (3, True)


def test_another_branch_is_checked_and_changes_nothing(week, shop, github, provider):
    week()
    recorded = shop.git("rev-parse", REF)
    shop.git("switch", "--quiet", "--create", "experiment")
    provider.answer = lambda call: BAD

    assert week("workflow_dispatch", mode="drift").code == 1
    assert week("workflow_dispatch", accept_drift="true").code == 2
    assert (github.issues, shop.git("rev-parse", REF)) == ({}, recorded)


def test_a_candidate_needs_no_permission(week, github, provider):
    github.writable = set()

    step = week("workflow_dispatch", candidate="claude-sonnet-5-6")

    assert (step.code, step.record["mode"], github.writes) == (0, "candidate", [])


def test_a_baseline_too_big_for_one_budget_is_finished_by_later_runs(week, shop, provider):
    tests = [{"vars": {"ticket": number}, "assert": [{"contains": "30 days"}]} for number in range(20)]
    shop.write("support.promptci.yaml", suite(tests=tests, max_tokens=20))
    shop.commit()

    first, second = week(budget_tokens=6600), week(budget_tokens=6600)

    assert (first.code, second.code) == (3, 0)
    assert set(second.changes.values()) == {"added", "still_passing"}


def test_a_newer_baseline_in_the_ref_is_refused_and_left_alone(week, shop, provider):
    shop.write("baseline.json", '{"version": 3}')
    shop.git("update-ref", REF, newer := shop.commit())

    step = week("workflow_dispatch", accept_drift="true")

    assert (step.code, provider.calls, shop.git("rev-parse", REF)) == (2, [], newer)
    assert "newer promptci" in step.log
