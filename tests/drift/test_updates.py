"""Baselines that take several runs to record, and updates that overlap."""

import asyncio
import json
import os
import random
import threading
from collections import Counter
from datetime import date

import pytest

from tests.drift.shop import BAD, GOOD, suite
from tests.fakes.provider import Reply, http_error
from tests.waiting import never, wait_until

FILE, REF = "promptci-baseline.json", "refs/promptci/drift"


def tickets(count, kind="ticket"):
    tests = [{"name": f"c{n}", "vars": {"ticket": f"{kind} {n}"}} for n in range(count)]
    return suite(tests=tests, max_tokens=20, **{"assert": [{"contains": "30 days"}]})


def stored(repo):
    return json.loads(repo.read(FILE)) if (repo.root / FILE).exists() else {"cases": []}


def update(repo, *arguments):
    return repo.promptci("drift", "--update-baseline", *arguments)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_updates_under_a_short_budget_each_go_on_from_the_last(shop, provider, seed):
    """With an odd seed there is an old baseline to replace."""
    shop.write("support.promptci.yaml", tickets(20))
    if seed % 2:
        provider.answer = lambda call: BAD
        update(shop)
    provider.answer, provider.calls = lambda call: GOOD, []
    budget, codes = random.Random(seed).randrange(2500, 4500), []

    while 0 not in codes and len(codes) < 8:
        provider.bills.clear()
        codes.append(update(shop, "--budget-tokens", budget).code)
        assert 0 < provider.billed_tokens <= budget

    baseline = stored(shop)
    [results] = {case["checks"][0]["results"] for case in baseline["cases"]}
    assert (codes[0], codes[-1], len(baseline["cases"]), set(results)) == (3, 0, 20, {"."})
    assert len(provider.calls) <= (20 + len(codes)) * len(results)
    assert "unfinished" not in baseline


def test_an_update_that_is_killed_keeps_its_finished_cases(shop, provider):
    shop.write("support.promptci.yaml", tickets(6))
    provider.answer = lambda call: GOOD if call.prompt[-1] < "4" else never(call)
    with shop.spawn("drift", "--update-baseline") as process:
        try:
            wait_until(lambda: len(stored(shop)["cases"]) == 4)
        finally:
            process.kill()
    provider.answer, provider.calls = lambda call: GOOD, []

    result = update(shop)

    assert (result.code, len(stored(shop)["cases"])) == (0, 6)
    assert {call.prompt[-1] for call in provider.calls} == {"4", "5"}
    assert "had recorded 4 cases" in result.output


def test_an_old_unfinished_update_is_not_gone_on_with(shop, provider):
    shop.write("support.promptci.yaml", tickets(20))
    assert update(shop, "--budget-tokens", 3000).code == 3
    shop.edit(FILE, str(date.today()), "2020-01-01")
    provider.calls.clear()

    assert (update(shop).code, len(Counter(call.prompt for call in provider.calls))) == (0, 20)


def test_a_case_that_always_fails_does_not_hold_up_later_updates(shop, provider):
    failure = {"status": 504, "headers": {"x-should-retry": "false"}}
    provider.answer = lambda call: http_error(**failure) if len(provider.calls) == 20 else GOOD

    assert (update(shop).code, len(stored(shop)["cases"]), "unfinished" in stored(shop)) == (3, 1, False)


def hold_until_both_have_called(provider):
    both = threading.Event()

    async def answer(call):
        if {"billing", "support"} <= {each.prompt.split()[1] for each in provider.calls}:
            both.set()
        while not both.is_set():
            await asyncio.sleep(0.01)
        return Reply(GOOD)

    provider.answer = answer


@pytest.fixture
def two_suites(shop, provider):
    for name in ("billing", "support"):
        shop.write(f"{name}.promptci.yaml", tickets(2, name))
    shop.commit()
    hold_until_both_have_called(provider)
    return ["billing.promptci.yaml", "support.promptci.yaml"]


def test_two_updates_at_once_are_both_kept(shop, two_suites):
    processes = [shop.spawn("drift", "--update-baseline", path) for path in two_suites]

    outputs = [process.communicate(timeout=120) for process in processes]

    assert Counter(case["suite"] for case in stored(shop)["cases"]) == dict.fromkeys(two_suites, 2), outputs


def test_two_jobs_at_once_are_both_kept_in_the_ref(shop, runner, github, two_suites):
    github.writable = {"contents", "issues"}
    jobs = [runner.job(runner.event("schedule"), {"paths": path}) for path in two_suites]

    steps = [job.wait(process) for job, process in [(job, job.spawn()) for job in jobs]]

    kept = json.loads(shop.git("show", f"{REF}:baseline.json"))["cases"]
    assert ([step.code for step in steps], len(kept)) == ([0, 0], 4)


def test_a_job_saves_its_finished_cases_as_it_goes(shop, runner, github, provider, monkeypatch):
    monkeypatch.setattr("promptci.action.drift._SECONDS_BETWEEN_SAVES", 0.05)
    github.writable = {"contents", "issues"}

    async def answer(call):
        while "hello" in call.prompt and not (shop.root / ".git" / REF).exists():
            await asyncio.sleep(0.01)
        return GOOD

    provider.answer = answer

    assert runner.run(runner.event("schedule"), {"timeout": 20}).code == 0
    assert shop.git("rev-list", "--count", REF) == "2"
