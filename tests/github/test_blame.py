"""In the action, the edit that broke a case is looked for after the verdict."""

import asyncio
import signal
import threading

import pytest

from tests.github.charges import charged

BEFORE = "Hello.\nWe sell hats.\nReturns within 30 days.\nGoodbye."
AFTER = "Hello there.\nWe sell hats.\nReturns for a while.\nGoodbye now."


@pytest.fixture
def event(shop):
    shop.commit_on_main({"system.txt": BEFORE})
    shop.repo.git("merge", "--quiet", "main")
    return shop.push(AFTER)


def is_variant(call):
    return call.texts[0] not in (BEFORE, AFTER)


def test_the_edit_is_named_annotated_and_paid_for_from_the_ledger(event, runner, github, provider):
    unleased = []

    def answer(call):
        unleased.append(provider.billed_tokens + call.tokens > charged(github).tokens)
        return call.texts[0]

    provider.answer = answer
    step = runner.run(event)

    body = github.comments(1)[0]["body"]
    assert step.code == 1
    assert "Caused by 1 of 3 edits" in body
    assert "/system.txt#L3" in body
    places = [(mark.name, mark.properties.get("file"), mark.properties.get("line")) for mark in step.annotations]
    assert places == [("error", None, None), ("error", "system.txt", "3")]
    assert any(map(is_variant, provider.calls))
    assert not any(unleased)
    assert charged(github).tokens == int(step.outputs["tokens-spent"]) == provider.billed_tokens


def test_the_tenth_is_of_what_the_pull_request_has_left(event, runner, provider):
    first = int(runner.run(event, run_id=1).outputs["tokens-spent"])
    provider.calls.clear()
    provider.bills.clear()

    step = runner.run(event, {"cache-dir": "empty", "budget-tokens": first + 5000}, run_id=2)

    search = sum(sum(bill[1:]) for call, bill in zip(provider.calls, provider.bills, strict=True) if is_variant(call))
    assert 0 < search <= (5000 - (provider.billed_tokens - search)) / 10
    assert step.code == 1
    assert "more than a tenth of the budget" in step.summary


def test_a_cancellation_ends_the_search_and_keeps_the_verdict(event, runner, github, provider):
    searching = threading.Event()

    async def answer(call):
        if is_variant(call):
            searching.set()
            await asyncio.sleep(1)
        return call.texts[0]

    provider.answer = answer
    job = runner.job(event)
    process = job.spawn()
    assert searching.wait(60)
    process.send_signal(signal.SIGTERM)
    step = job.wait(process)

    assert (step.code, step.outputs["verdict"]) == (1, "fail")
    assert sum(map(is_variant, provider.calls)) == 1
    assert "Caused by" not in step.summary
    assert charged(github).tokens == provider.billed_tokens


def test_a_lease_that_only_the_search_is_refused_leaves_the_exit_code(event, shop, runner, github, provider, tmp_path):
    assert shop.repo.compare("--cache-dir", tmp_path / "cache").code == 1
    github.writable = set()

    step = runner.run(event, {"cache-dir": tmp_path / "cache"})

    assert step.code == 1
    assert not any(map(is_variant, provider.calls))
    assert "could not be told" in step.summary
