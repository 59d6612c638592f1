"""One budget for the whole pull request, judged by what the model server billed."""

import random
import signal
import threading
from pathlib import Path

import pytest

from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.github.client import GitHub
from promptci.github.comment import PullComment
from promptci.github.ledger import PullLedger
from promptci.github.state import LONGEST_STATE_LINE, Charge, State, read_body, write_body
from tests.fakes.github import BOT, REPOSITORY, TOKEN
from tests.fakes.provider import Reply
from tests.github.charges import charged

SAMPLE = Path(__file__).parent.parent / "formats" / "ledger-1.md"


def interrupt(job, provider, number, seconds=60):
    """Run the job as a process, and signal it while its first calls are in flight."""
    called, answer = threading.Event(), provider.answer
    provider.answer = lambda call: called.set() or Reply("30 days", delay=seconds)
    process = job.spawn()
    assert called.wait(90)
    process.send_signal(number)
    step = job.wait(process)
    provider.answer = answer
    return step


@pytest.fixture
def ledger(github, monkeypatch):
    """Opens the ledger of one more run."""
    monkeypatch.setattr("promptci.github.client.sleep", lambda seconds: None)
    github.add_pull("change", "1" * 40, "2" * 40)

    def opened(tokens=1000, usd=None):
        made = PullLedger(PullComment(GitHub(github.api_url, TOKEN, REPOSITORY), 1, "default", 1), Amount(tokens, usd))
        made.open()
        return made

    return opened


def test_ten_cold_pushes_with_one_killed_stay_within_one_budget(shop, runner, github, provider):
    provider.answer = lambda call: Reply("30 days", input_tokens=200, output_tokens=40)
    steps = []
    for number in range(10):
        job = runner.job(shop.push(f"Version {number}. " + "Be kind. " * 30), {"budget-tokens": 8000}, depth=2)
        steps.append(interrupt(job, provider, signal.SIGKILL) if number == 2 else job.run())
        assert provider.billed_tokens <= charged(github).tokens <= 8000

    assert [step.code for step in (*steps[:4], steps[-1])] == [0, 0, -9, 0, 3]
    assert "`budget-tokens: " in github.comments(1)[0]["body"]
    assert runner.run(shop.push_good(), {"budget-tokens": 20_000}).code == 0


def test_a_dollar_budget_covers_all_pushes(shop, runner, github):
    first = runner.run(shop.push_good(), {"budget-usd": 1})
    limit = first.record["spend"]["usd"] * 1.1

    second = runner.run(shop.push_bad(), {"budget-usd": f"{limit:.10f}"})

    assert (first.code, second.code) == (0, 3)
    assert charged(github).usd == first.record["spend"]["usd"]


def test_a_cancelled_run_settles_and_reports(shop, runner, github, provider):
    step = interrupt(runner.job(shop.push_bad()), provider, signal.SIGTERM)

    assert (step.code, step.outputs["verdict"]) == (3, "incomplete")
    assert provider.billed_tokens <= charged(github).tokens == int(step.outputs["tokens-spent"])
    assert "cancelled" in github.comments(1)[0]["body"]


def test_a_cancelled_run_waits_for_calls_that_end_in_time_and_is_charged_their_bill(shop, runner, github, provider):
    step = interrupt(runner.job(shop.push_bad()), provider, signal.SIGINT, seconds=1.5)

    assert (step.code, charged(github).tokens) == (3, provider.billed_tokens)


def test_an_old_commit_that_runs_late_is_charged_but_leaves_the_newer_report(shop, runner, github, provider):
    old = shop.push_bad()
    runner.run(old, run_id=1)
    runner.run(shop.push_good(), run_id=2)
    report = read_body("default", github.comments(1)[0]["body"])[1]
    github.exchanges.clear()

    again = runner.run(old, run_id=1, attempt=2)

    assert (again.code, charged(github).tokens) == (1, provider.billed_tokens)
    assert {read_body("default", sent.body["body"])[1] for sent in github.writes} == {report}


def test_a_re_run_replaces_its_own_report(shop, runner, github):
    event = shop.push_good()
    assert runner.run(event, {"budget-tokens": 1}, run_id=1).code == 3

    assert runner.run(event, run_id=1, attempt=2).code == 0
    assert "No regressions" in github.comments(1)[0]["body"]


@pytest.mark.parametrize("author", ["stranger", "other-app[bot]"])
def test_a_pasted_ledger_is_not_trusted(shop, runner, github, author):
    event = shop.push_good()
    forged = write_body("default", State(shown_run=10**9, earlier=Charge(500_000)), "Pasted")
    github.add_comment(1, forged, author)
    github.add_comment(1, f"Another workflow quotes:\n{forged}", BOT)

    assert runner.run(event).code == 0
    assert ["Pasted" in comment["body"] for comment in github.comments(1)] == [True, True, False]


def test_a_token_that_will_not_say_who_it_is_still_keeps_one_ledger(shop, runner, github, provider):
    github.login, github.knows_viewer = "reviews[bot]", False

    runner.run(shop.push_bad())
    runner.run(shop.push_good())

    assert charged(github).tokens == provider.billed_tokens


@pytest.mark.parametrize(
    ("state", "says"), [("v1 e30", "was edited"), ("v1 !!", "was edited"), ("v2 e30=", "from a newer promptci")]
)
def test_a_ledger_that_cannot_be_read_is_left_alone_and_nothing_is_spent(shop, runner, github, provider, state, says):
    event = shop.push_bad()
    github.add_comment(1, f"<!-- promptci:default {state} -->\nReport", BOT)

    step = runner.run(event)

    assert (step.code, provider.calls, github.writes) == (2, [], [])
    assert says in step.summary


def test_this_releases_comment_is_read_even_after_an_edit_in_a_browser(github, ledger):
    github.add_comment(1, SAMPLE.read_text().replace("\n", "\r\n"), BOT)

    assert ledger(tokens=10_000, usd=1.0).left() == Amount(7000, 0.75)


@pytest.mark.parametrize("seed", range(4))
def test_faults_never_make_a_second_comment_or_an_under_count(shop, runner, github, provider, seed):
    chance = random.Random(seed)

    def sometimes_fail(sent):
        if chance.random() < 0.3:
            status, headers = chance.choice([(0, {}), (500, {}), (502, {}), (429, {}), (403, {"Retry-After": "3"})])
            github.fail(sent.method, "", status, after_writing=chance.random() < 0.5, headers=headers)

    github.before_reply = sometimes_fail
    steps = [runner.run(shop.push_bad()), runner.run(shop.push_good())]

    assert {step.code for step in steps} <= {0, 1, 3}
    assert charged(github).tokens >= provider.billed_tokens


def test_an_outage_spends_nothing_and_is_incomplete(shop, runner, github, provider):
    github.fail("GET", "comments", 503, times=100)

    step = runner.run(shop.push_bad())

    assert (step.code, provider.calls, github.writes) == (3, [], [])
    assert "503" in step.summary


def test_an_outage_after_the_lease_keeps_the_verdict_and_the_lease(shop, runner, github, provider):
    provider.answer = lambda call: github.fail("PATCH", "comments", 503, times=100) or "30 days"

    step = runner.run(shop.push_good())

    assert (step.code, [mark.name for mark in step.annotations]) == (0, ["warning"])
    assert charged(github).tokens > provider.billed_tokens


def test_overlapping_runs_share_what_is_left(github, ledger):
    first, second = ledger(), ledger()

    grants = [run.lease(Amount(wanted, None)).tokens for run, wanted in [(first, 600), (second, 600), (first, 900)]]
    first.settle(Amount(100, 0.5))

    assert (grants, second.lease(Amount(2000, None)).tokens) == ([600, 400, 600], 900)


def test_a_lease_that_another_run_overwrites_is_taken_again_from_what_is_left(github, ledger):
    comment = github.add_comment(1, write_body("default", State(), "Report"), BOT)

    def overwrite_once(sent):
        if sent.method == "GET" and len(github.writes) == 1:
            comment["body"] = write_body("default", State(charges={"other": Charge(700)}), "Report")

    github.before_reply = overwrite_once

    assert (ledger().lease(Amount(600, None)).tokens, charged(github).tokens) == (300, 1000)


def test_two_runs_that_each_post_a_comment_end_with_one(github, ledger):
    def post_first(sent):
        if sent.method == "POST" and not github.comments(1):
            github.add_comment(1, write_body("default", State(charges={"other": Charge(700)}), "Report"), BOT)

    github.before_reply = post_first

    assert (ledger().lease(Amount(600, None)).tokens, charged(github).tokens) == (300, 1000)


def test_text_that_github_tidies_is_written_once(github, ledger):
    def tidy(sent):
        for comment in github.comments(1):
            comment["body"] = comment["body"].replace("\r", "")

    github.before_reply = tidy

    ledger().publish("One\r\nTwo", create=True)

    assert len(github.writes) == 1


def test_a_listing_that_lags_makes_no_second_comment(github, ledger):
    github.routes.insert(0, ("GET", r"issues/1/comments", None, lambda sent: []))

    ledger().lease(Amount(600, None))

    assert charged(github).tokens == 600


def test_a_comment_deleted_during_a_run_comes_back_with_its_ledger(github, ledger):
    github.add_comment(1, write_body("default", State(earlier=Charge(300)), "Report"), BOT)
    run = ledger()
    run.lease(Amount(100, None))
    github.all_comments.clear()

    assert (run.lease(Amount(900, None)).tokens, charged(github).tokens) == (700, 1000)


def test_a_refused_lease_is_not_asked_for_again(github, ledger):
    github.writable = set()
    run = ledger()

    for _ in range(3):
        with pytest.raises(Unanswered):
            run.lease(Amount(100, None))

    assert len(github.writes) == 1


def test_any_number_of_runs_fits_in_the_first_line():
    state = State(shown_run=2**63)
    for number in range(500):
        state = state.with_charge(f"{number:012x}", Charge(10**14, 1 / 3e5, priced=False))

    assert state.total().tokens == 500 * 10**14
    assert len(write_body("-" * 100, state, "")) <= LONGEST_STATE_LINE
