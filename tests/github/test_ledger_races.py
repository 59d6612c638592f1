"""Runs that share a pull request's budget at the same time. `SEEDS=200 pytest` tries more orders of events."""

import asyncio
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.github.client import GitHub
from promptci.github.comment import PullComment
from promptci.github.ledger import PullLedger
from promptci.github.state import Charge, State, write_body
from tests.fakes.github import BOT, REPOSITORY, TOKEN
from tests.fakes.provider import Reply
from tests.github.charges import charged, leave_locked
from tests.waiting import wait_until

BUDGET = 1000
MANY_CASES = {
    "model": "gpt-6-luna",
    "max_tokens": 50,
    "system_file": "system.txt",
    "prompt": "Ticket {{ n }}",
    "tests": [{"name": f"c{n}", "vars": {"n": n}, "assert": [{"contains": "30 days"}]} for n in range(60)],
}


@pytest.fixture
def ledger(github, monkeypatch):
    """Opens the ledger of one more run. Its pauses are a hundredth of their real length."""
    monkeypatch.setattr("promptci.github.client.sleep", lambda seconds: time.sleep(seconds / 100))
    github.add_pull("change", "1" * 40, "2" * 40)

    def opened():
        comment = PullComment(GitHub(github.api_url, TOKEN, REPOSITORY), 1, "default", 1)
        made = PullLedger(comment, Amount(BUDGET, None))
        made.open()
        return made

    return opened


@pytest.fixture
def comment(github, ledger):
    return github.add_comment(1, write_body("default", State(earlier=Charge(100)), "Report"), BOT)


def stall_first_edit(github):
    """Returns two events: the edit has arrived, and it may take effect."""
    arrived, go_on = threading.Event(), threading.Event()

    async def stall(sent):
        if sent.method == "PATCH" and not arrived.is_set():
            arrived.set()
            await asyncio.to_thread(go_on.wait, 30)

    github.before_reply = stall
    return arrived, go_on


def is_waiting(github):
    return any(sent.status == 200 and "reactions" in sent.path for sent in github.exchanges)


def test_a_run_waits_for_a_write_that_stalls(github, ledger, comment):
    arrived, go_on = stall_first_edit(github)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(ledger().lease, Amount(700, None))
        assert arrived.wait(30)
        second = threads.submit(ledger().lease, Amount(700, None))
        wait_until(lambda: is_waiting(github))
        go_on.set()

    assert (first.result().tokens, second.result().tokens, charged(github).tokens) == (700, 200, BUDGET)
    assert github.reactions == {}


def test_two_jobs_are_billed_within_one_budget_though_a_write_stalls(shop, runner, github, provider):
    shop.push(files={"support.promptci.yaml": MANY_CASES})
    jobs = [runner.job(shop.push(f"Version {number}."), {"budget-tokens": 6000}) for number in range(2)]
    github.add_comment(1, write_body("default", State(), "Report"), BOT)
    provider.answer = lambda call: Reply("30 days", input_tokens=200, output_tokens=40)
    arrived, go_on = stall_first_edit(github)

    first = jobs[0].spawn()
    assert arrived.wait(90)
    second = jobs[1].spawn()
    wait_until(lambda: second.poll() is not None or is_waiting(github))
    go_on.set()

    assert [jobs[0].wait(first).code, jobs[1].wait(second).code] == [3, 3]
    assert 4000 < provider.billed_tokens == charged(github).tokens <= 6000


def test_a_write_that_outlasts_its_turn_erases_nothing(github, ledger, comment):
    arrived, go_on = stall_first_edit(github)
    with ThreadPoolExecutor() as threads:
        late = threads.submit(ledger().lease, Amount(700, None))
        assert arrived.wait(30)
        assert ledger().lease(Amount(700, None)).tokens == 700
        go_on.set()

    assert (late.result().tokens, charged(github).tokens) == (200, BUDGET)
    assert github.comments(1)[0]["body"].endswith("Report")


def test_a_write_that_takes_effect_after_its_run_gave_up_on_it_erases_nothing(github, ledger, comment, monkeypatch):
    monkeypatch.setattr("promptci.github.client._TIMEOUT_SECONDS", 1)
    _, go_on = stall_first_edit(github)

    grants = [ledger().lease(Amount(700, None)).tokens for _ in range(2)]
    go_on.set()
    wait_until(lambda: all(sent.status for sent in github.exchanges))

    assert (grants, charged(github).tokens) == ([700, 200], BUDGET)


@pytest.mark.parametrize("since", ["2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"], ids=["long ago", "clock is wrong"])
def test_a_run_that_was_killed_in_its_turn_does_not_lock_out_the_next(github, ledger, comment, since):
    leave_locked(github, since)

    assert (ledger().lease(Amount(2000, None)).tokens, charged(github).tokens) == (900, BUDGET)
    assert github.reactions == {}


def test_errors_now_and_then_do_not_end_a_long_wait_for_the_lock(github, ledger, comment):
    leave_locked(github, "2999-01-01T00:00:00Z")
    polls = count()

    def fail_every_third(sent):
        if sent.path.endswith("/reactions") and next(polls) % 3 == 1:
            github.fail("POST", sent.path)

    github.before_reply = fail_every_third

    assert ledger().lease(Amount(2000, None)).tokens == 900


def refuse_reactions(github):
    github.fail("POST", ".*/reactions", 403, times=10_000)


def test_a_stalled_write_erases_nothing_on_a_forge_that_refuses_the_reaction(github, ledger, comment):
    refuse_reactions(github)
    one, other = ledger(), ledger()
    one.lease(Amount(100, None))
    arrived, go_on = stall_first_edit(github)
    with ThreadPoolExecutor() as threads:
        late = threads.submit(one.lease, Amount(700, None))
        assert arrived.wait(30)
        assert other.lease(Amount(700, None)).tokens == 700
        go_on.set()

    assert (late.result().tokens, charged(github).tokens, len(github.comments(1))) == (200, BUDGET, 1)


def test_a_reviewers_reaction_is_no_lock(github, ledger, comment):
    github.reactions[comment["id"], "reviewer", "eyes"] = {"id": 1}

    ledger().lease(Amount(600, None))

    assert (github.comments(1), len(github.reactions)) == ([comment], 1)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
def test_runs_in_any_order_with_stalls_and_faults_are_never_granted_more_than_the_budget(github, ledger, seed):
    chance = random.Random(seed)
    fault_rate = chance.choice([0, 0.1])
    if seed % 3 == 2:
        refuse_reactions(github)

    async def stall_or_fail(sent):
        # 0.5 s is 50 s on the runs' clocks, which is longer than a turn may last.
        await asyncio.sleep(chance.choice([0.13, 0.5]) if chance.random() < 0.04 else chance.random() / 200)
        if chance.random() < fault_rate:
            github.fail(sent.method, sent.path, chance.choice([0, 502, 504]), after_writing=chance.random() < 0.5)

    def spend_all_that_is_granted(run):
        granted = 0
        with suppress(Unanswered):
            for wanted in (200, 450):
                granted = run.lease(Amount(wanted, None)).tokens
        return granted

    runs = [ledger() for _ in range(4)]
    github.before_reply = stall_or_fail
    with ThreadPoolExecutor(4) as threads:
        spent = sum(threads.map(spend_all_that_is_granted, runs))
    github.before_reply = lambda sent: None
    ledger().publish("Report", create=True)

    assert spent <= min(BUDGET, charged(github).tokens)
    assert spent or fault_rate, [run.failure for run in runs]
