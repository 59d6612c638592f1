"""Reservations, admission and leases, step by step and with no server."""

import asyncio
import threading
from contextlib import AsyncExitStack

import pytest

from promptci.calls.admission import Admission
from promptci.calls.budget import Budget
from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from tests.waiting import wait_until


def play(scene):
    asyncio.run(asyncio.wait_for(scene(), 10))


async def started(work):
    """The task, once it has gone as far as it can."""
    task = asyncio.ensure_future(work)
    await idle()
    return task


async def idle():
    for _ in range(5):
        await asyncio.sleep(0)


async def spend(budget, worst_case, billed):
    await budget.reserve(worst_case)
    budget.settle(worst_case, billed)


class Case:
    @classmethod
    async def ask(cls, admission, tokens, **options):
        case = cls()
        case.stack = AsyncExitStack()
        case.entry = await started(case.stack.enter_async_context(admission.admit(Amount(tokens), **options)))
        return case

    async def leave(self):
        await self.stack.aclose()
        await idle()


def inside(*cases):
    return [case.entry.done() for case in cases]


class Account:
    def __init__(self, left):
        self.most, self.leases, self.settled = left, [], []

    def left(self):
        return self.most

    def lease(self, wanted):
        assert threading.current_thread().daemon, "a ledger that hangs would keep the process alive"
        self.leases.append(wanted)
        return wanted

    def settle(self, spent):
        self.settled.append(spent)


def test_an_unknown_price_stays_unknown_and_fits_no_dollar_limit():
    known, unknown = Amount(5, 0.75), Amount(2, None)

    assert (known + Amount(2, 0.25), known - Amount(2, 0.25), known * 2) == (
        Amount(7, 1),
        Amount(3, 0.5),
        Amount(10, 1.5),
    )
    assert {(known + unknown).usd, (known - unknown).usd, (unknown - known).usd, (unknown * 2).usd} == {None}
    assert [known.within(limit) for limit in (known, Amount(4, 1), Amount(9, 0.5))] == [True, False, False]
    assert (unknown.within(Amount(9, None)), unknown.within(Amount(9, 1e9))) == (True, False)


@pytest.mark.parametrize(
    ("limit", "unit"), [(Amount(100, None), Amount(10, 5.0)), (Amount(10**6, 2.5), Amount(1, 0.25))]
)
def test_a_reservation_waits_for_exactly_what_it_needs(limit, unit):
    async def scene():
        budget = Budget(limit)
        await budget.reserve(unit * 5)
        await budget.reserve(unit * 5)
        fits, too_large = await started(budget.reserve(unit * 4)), await started(budget.reserve(unit * 9))
        assert (fits.done(), too_large.done()) == (False, False)

        budget.settle(unit * 5, unit)
        await idle()
        assert (fits.done(), too_large.done()) == (True, False)

        budget.settle(unit * 5, unit)
        with pytest.raises(Unanswered, match="budget is spent"):
            await too_large
        assert budget.spent == unit * 2

    play(scene)


def test_settling_one_call_frees_only_its_own_reservation():
    async def scene():
        budget = Budget(Amount(100, None))
        await budget.reserve(Amount(60))
        await spend(budget, Amount(40), Amount())
        await budget.reserve(Amount(40))
        assert not (await started(budget.reserve(Amount(1)))).done()

    play(scene)


def test_rounding_errors_do_not_outlive_the_calls_that_made_them():
    async def scene():
        budget, calls = Budget(Amount(100, 1.0)), [Amount(1, usd) for usd in (0.1, 0.2, 0.3, 0.3)]
        for call in calls:
            await budget.reserve(call)
        for call in calls:
            budget.settle(call, Amount())
        await budget.reserve(Amount(1, 1.0))
        assert not (await started(budget.reserve(Amount(1, 1e-15)))).done()

    play(scene)


def test_a_call_with_no_price_is_refused_under_a_dollar_limit():
    with pytest.raises(Unanswered, match="no known price"):
        play(lambda: Budget(Amount(100, 1.0)).reserve(Amount(1, None)))


def test_cases_start_in_turn_as_others_finish():
    async def scene():
        budget = Budget(Amount(100, None))
        admission = Admission(budget)
        cases = [await Case.ask(admission, tokens) for tokens in (40, 40, 60, 10, 30)]
        assert inside(*cases) == [True, True, False, False, False]
        await cases[0].leave()
        assert inside(*cases[2:]) == [True, False, False]
        await cases[1].leave()
        assert inside(*cases[3:]) == [True, True]

    play(scene)


@pytest.mark.parametrize("turn_has_come", [False, True])
def test_a_case_that_is_cancelled_in_the_queue_holds_nothing(turn_has_come):
    async def scene():
        budget = Budget(Amount(100, None))
        admission = Admission(budget)
        first, cancelled, last = [await Case.ask(admission, 100) for _ in range(3)]
        if turn_has_come:
            await first.stack.aclose()
        cancelled.entry.cancel()
        await first.leave()
        assert (cancelled.entry.cancelled(), inside(last)) == (True, [True])

    play(scene)


def test_cases_that_cannot_finish_get_in_together_but_pay_for_nothing():
    async def scene():
        budget = Budget(Amount(100, None))
        admission = Admission(budget)
        await spend(budget, Amount(60), Amount(60))
        one, two, small, other = [await Case.ask(admission, tokens) for tokens in (50, 50, 10, 10)]
        assert inside(one, two, small) == [True, True, False]
        await one.leave()
        with pytest.raises(Unanswered):
            await budget.reserve(Amount(1))

        await two.leave()
        assert inside(small, other) == [True, True]
        await spend(budget, Amount(10), Amount(10))

        await small.leave(), await other.leave()
        await (await Case.ask(admission, 50)).leave()
        await spend(budget, Amount(10), Amount(10))

    play(scene)


@pytest.mark.parametrize(("worst_case", "pays"), [(600, True), (610, False)])
def test_a_case_alone_needs_its_likely_use_and_one_calls_worst_case(worst_case, pays):
    """Calls have used a tenth of their worst case, so 600 needs 60 + 200, and 260 are left."""

    async def scene():
        budget = Budget(Amount(280, None))
        admission = Admission(budget)
        await spend(budget, Amount(200), Amount(20))
        async with admission.admit(Amount(worst_case)):
            call = await started(budget.reserve(Amount(1)))
        assert (call.exception() is None) == pays

    play(scene)


def test_programs_start_a_few_at_a_time_and_then_by_their_cost():
    async def scene():
        budget = Budget(Amount(1600, None))
        admission = Admission(budget)
        cases = [await Case.ask(admission, 0, open_ended=True) for _ in range(17)]
        assert sum(inside(*cases)) == 16

        budget = Budget(Amount(1000, None))
        admission = Admission(budget)
        for _ in range(4):
            async with admission.admit(Amount(), open_ended=True):
                await spend(budget, Amount(100), Amount(25))
        cases = [await Case.ask(admission, 0, open_ended=True) for _ in range(9)]
        assert sum(inside(*cases)) == 900 // (2 * 25 + 100)

    play(scene)


@pytest.mark.parametrize("usd", [None, 8.0])
def test_a_small_run_takes_one_small_lease_and_settles_once(usd):
    account = Account(Amount(10_000, usd))

    async def scene():
        budget = Budget(Amount(10_000, usd), account)
        await asyncio.gather(*(spend(budget, Amount(100, 0.25), Amount(10, 0.0625)) for _ in range(3)))
        await budget.close()
        await budget.close()

    play(scene)

    assert (account.leases, account.settled) == ([Amount(200, usd and 0.5)], [Amount(30, 0.1875)])


@pytest.mark.parametrize("failing", ["lease", "settle"])
def test_what_went_wrong_with_the_ledger_is_passed_on(failing):
    def fail(amount):
        raise Unanswered("transient", "the ledger cannot be written")

    async def scene():
        account = Account(Amount(1000, None))
        setattr(account, failing, fail)
        budget = Budget(Amount(1000, None), account)
        await spend(budget, Amount(10), Amount(10))
        await budget.close()

    with pytest.raises(Unanswered, match="cannot be written"):
        play(scene)


def test_leases_double_with_the_run_and_stay_within_a_quarter_of_what_was_left():
    account = Account(Amount(4000, None))

    async def scene():
        budget = Budget(Amount(10**6, None), account)
        for _ in range(40):
            await spend(budget, Amount(100), Amount(100))

    play(scene)

    assert [lease.tokens for lease in account.leases] == [200, 600, 1400, 2400, 3400, 4000]


@pytest.mark.parametrize(("worst_case", "leases"), [(120, [200]), (220, [200, 440])])
def test_while_a_call_is_in_flight_only_a_large_step_is_worth_a_lease(worst_case, leases):
    account = Account(Amount(10_000, None))

    async def scene():
        budget = Budget(Amount(10_000, None), account)
        await budget.reserve(Amount(100))
        waiting = await started(budget.reserve(Amount(worst_case)))
        if len(leases) == 1:
            budget.settle(Amount(100), Amount())
        await waiting

    play(scene)

    assert [lease.tokens for lease in account.leases] == leases


def test_a_lease_that_ends_after_the_run_was_cancelled_raises_nothing(monkeypatch):
    account, go_on, threads, crashes = Account(Amount(1000, None)), threading.Event(), [], []
    account.lease = lambda wanted: threads.append(threading.current_thread()) or (go_on.wait() and wanted)
    monkeypatch.setattr(threading, "excepthook", crashes.append)

    async def scene():
        budget = Budget(Amount(1000, None), account)
        (await started(budget.reserve(Amount(10)))).cancel()
        await budget.close()
        await idle()
        assert len(asyncio.all_tasks()) <= 2, "only this scene and its time limit are left"

    play(scene)
    go_on.set()
    wait_until(lambda: threads and not threads[0].is_alive())

    assert crashes == []
