"""A run's share of a ledger. It is charged before it is spent, so a killed run cannot leave spending unrecorded."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from promptci.core.amount import Amount, Ledger

T = TypeVar("T")

LEASED_AHEAD = 0.25
"""The share of what a ledger has left that a run may lease beyond its spending. A killed run loses at most that."""


class RunLease:
    """With no ledger, the whole limit is granted from the start."""

    def __init__(self, limit: Amount, ledger: Ledger | None, on_change: Callable[[], None]) -> None:
        self.ceiling = counted_under(limit, limit)
        """The most that could be granted. It falls if the ledger gives less than it was asked for."""
        if ledger:
            self.ceiling = smaller(self.ceiling, counted_under(limit, ledger.left()))
        self.granted = Amount() if ledger else self.ceiling
        """What the run may spend in all without asking the ledger again."""
        self.problem: Exception | None = None
        """Why the ledger could not be written."""
        self._limit = limit
        self._ledger = ledger
        self._on_change = on_change
        self._most_ahead = self.ceiling * LEASED_AHEAD
        self._request: asyncio.Task[None] | None = None

    def extend(self, used: Amount, needed: Amount, expected: Amount, *, can_wait: bool) -> None:
        """Start asking for `needed` beyond `used`, and for some of what is `expected` next. `on_change` follows.

        Writing to the ledger is slow, so each step is larger than the last. `can_wait` says that attempts in flight
        will soon free their reservations, and then a small step is skipped.
        """
        if self._ledger is None or (self._request and not self._request.done()):
            return
        step = larger(needed, smaller(self._most_ahead, (expected + needed) * 2 + used))
        wanted = larger(self.granted, smaller(self.ceiling, used + step))
        if not can_wait or not wanted.within(self.granted + step * 0.5):
            self._request = asyncio.create_task(self._ask(self._ledger, wanted))

    async def close(self, spent: Amount) -> None:
        """Replace the lease, if one was asked for, with what was spent."""
        if self._ledger and self._request:
            self._request.cancel()
            await _in_thread(self._ledger.settle, spent)
            self._request, self.granted = None, counted_under(self._limit, spent)

    async def _ask(self, ledger: Ledger, wanted: Amount) -> None:
        try:
            asked = Amount(wanted.tokens, None if self._limit.usd is None else wanted.usd)
            self.granted = counted_under(self._limit, await _in_thread(ledger.lease, asked))
        except Exception as problem:
            self.problem = problem
        if not wanted.within(self.granted):
            self.ceiling = smaller(self.ceiling, self.granted)
        self._on_change()


def counted_under(limit: Amount, amount: Amount) -> Amount:
    """The part of `amount` that `limit` restricts: its dollars are 0 if they are unknown or have no limit."""
    return Amount(amount.tokens) if limit.usd is None or amount.usd is None else amount


def smaller(one: Amount, other: Amount) -> Amount:
    """The fewer tokens and the fewer dollars, even if they come from different amounts."""
    return Amount(min(one.tokens, other.tokens), min(one.usd or 0.0, other.usd or 0.0))


def larger(one: Amount, other: Amount) -> Amount:
    return Amount(max(one.tokens, other.tokens), max(one.usd or 0.0, other.usd or 0.0))


async def _in_thread(work: Callable[[Amount], T], amount: Amount) -> T:
    """Unlike `asyncio.to_thread`, this uses a daemon thread, so a cancelled run can exit while the ledger hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work(amount))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
