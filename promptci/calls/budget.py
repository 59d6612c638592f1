"""A ceiling on spending: every attempt reserves its worst case before it is sent."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TypeVar

from promptci.core.amount import Amount, Ledger
from promptci.core.errors import Unanswered

T = TypeVar("T")

NOTHING = Amount()
LEASED_AHEAD = 0.25
"""The share of what a ledger has left that a run may lease beyond its spending: the most that a kill can lose."""
_PROGRAMS_AT_FIRST = 16
"""Cases of unknown cost that start together, before any has shown what it costs."""


class Budget:
    """Two accounts, so that nothing can deadlock.

    Reservations keep the ceiling. An attempt waits only for other attempts, which wait for nothing.
    Rooms spend it well. A case waits only before it starts, for other cases to finish.
    """

    def __init__(self, limit: Amount, ledger: Ledger | None = None) -> None:
        self.limit = limit
        self.spent = NOTHING
        self._ledger = ledger
        # From here on, dollars are 0 unless there is a dollar limit.
        self._ceiling = self._counted(limit)
        if ledger:
            self._ceiling = _each(min, self._ceiling, self._counted(ledger.left()))
        self._used = NOTHING

        self._reserved, self._attempts = NOTHING, 0
        self._waiting: list[asyncio.Future[None]] = []
        self._largest = NOTHING
        self._all_reserved = 0
        """The tokens of every reservation that was billed, to tell how much of a worst case is really used."""

        self._held, self._rooms, self._rooms_done = NOTHING, 0, 0
        self._queue: deque[tuple[Amount, bool, asyncio.Future[Amount]]] = deque()
        self._free_only = False
        """Whether the open rooms were let in only for the answers that cost nothing."""

        self._granted = NOTHING if ledger else self._ceiling
        self._most_ahead = self._ceiling * LEASED_AHEAD
        self._leasing: asyncio.Task[None] | None = None
        self._ledger_problem: Exception | None = None

    @asynccontextmanager
    async def room_for(self, worst_case: Amount, *, open_ended: bool = False) -> AsyncIterator[None]:
        """Wrap the calls of one case, so that a short budget finishes the cases that it starts.

        `open_ended` is for a case that runs a program, whose calls come on top of `worst_case`.
        Every case gets in, as its answers may be cached. Rooms must not be nested.
        """
        worst_case = self._counted(worst_case)
        hold = None if self._queue else self._enter(worst_case, open_ended)
        if hold is None:
            turn: asyncio.Future[Amount] = asyncio.get_running_loop().create_future()
            self._queue.append((worst_case, open_ended, turn))
            try:
                hold = await turn
            except asyncio.CancelledError:
                if not turn.cancelled():
                    self._leave(turn.result())
                raise
        try:
            yield
        finally:
            self._leave(hold)

    async def reserve(self, worst_case: Amount) -> None:
        """Raises `Unanswered` once it is clear that the attempt will never fit. Otherwise `settle` must follow."""
        if worst_case.usd is None and self.limit.usd is not None:
            message = "a dollar budget cannot be kept for a model with no known price; add `prices` to promptci.yaml"
            raise Unanswered("budget", message)
        worst_case = self._counted(worst_case)
        if not worst_case.within(self._largest):
            self._largest = _each(max, self._largest, worst_case)
        while self._free_only or not (self._used + self._reserved + worst_case).within(self._granted):
            if self._free_only or not (self._used + worst_case).within(self._ceiling):
                raise self._refusal()
            self._lease_more(worst_case)
            self._waiting.append(change := asyncio.get_running_loop().create_future())
            await change
        self._reserved += worst_case
        self._attempts += 1

    def settle(self, reserved: Amount, billed: Amount) -> None:
        self._attempts -= 1
        # Starting again from nothing sheds the rounding errors of dollars.
        self._reserved = self._reserved - self._counted(reserved) if self._attempts else NOTHING
        if billed.tokens:
            self.spent += billed
            self._used += self._counted(billed)
            self._all_reserved += reserved.tokens
        self._wake()

    async def close(self) -> None:
        """Replace the lease, if one was asked for, with what was spent."""
        if self._ledger and self._leasing:
            self._leasing.cancel()
            await _in_thread(self._ledger.settle, self.spent)
            self._leasing, self._granted = None, self._used

    def _counted(self, amount: Amount) -> Amount:
        return Amount(amount.tokens) if self.limit.usd is None or amount.usd is None else amount

    def _refusal(self) -> Exception:
        if problem := self._ledger_problem:
            return problem.with_traceback(None)
        return Unanswered("budget", "the budget is spent: too little is left for this case at its worst")

    def _wake(self) -> None:
        while self._waiting:
            if not (change := self._waiting.pop(0)).done():
                change.set_result(None)

    def _enter(self, worst_case: Amount, open_ended: bool) -> Amount | None:
        """What the case now holds, or None if it has to wait."""
        hold = worst_case + self._program_guess() if open_ended else worst_case
        if not self._rooms:
            self._free_only = not self._could_finish(hold)
        elif self._free_only:
            if self._could_finish(hold):
                return None
        elif not (self._used + self._held + hold).within(self._ceiling):
            return None
        self._rooms += 1
        self._held += hold
        return hold

    def _leave(self, hold: Amount) -> None:
        self._rooms -= 1
        self._rooms_done += 1
        self._held = self._held - hold if self._rooms else NOTHING
        self._free_only &= self._rooms > 0
        while self._queue:
            worst_case, open_ended, turn = self._queue[0]
            if not turn.cancelled():
                if (admitted := self._enter(worst_case, open_ended)) is None:
                    return
                turn.set_result(admitted)
            self._queue.popleft()

    def _could_finish(self, hold: Amount) -> bool:
        """Alone, a case can make its calls one by one: it needs its likely use, and room for one worst case."""
        likely = hold * (self.spent.tokens / self._all_reserved if self._all_reserved else 0)
        need = _each(min, hold, likely + self._largest)
        return (self._used + need).within(self._ceiling)

    def _program_guess(self) -> Amount:
        if not self._rooms_done:
            return self._ceiling * (1 / _PROGRAMS_AT_FIRST)
        return self._used * (2 / self._rooms_done) + self._largest

    def _lease_more(self, worst_case: Amount) -> None:
        """Steps grow with the run, and none is taken for a small gain while attempts are about to settle."""
        if self._ledger is None or (self._leasing and not self._leasing.done()):
            return
        step = _each(max, worst_case, _each(min, self._most_ahead, (self._held + worst_case) * 2 + self._used))
        wanted = _each(max, self._granted, _each(min, self._ceiling, self._used + step))
        if not self._attempts or not wanted.within(self._granted + step * 0.5):
            self._leasing = asyncio.create_task(self._lease(self._ledger, wanted))

    async def _lease(self, ledger: Ledger, wanted: Amount) -> None:
        try:
            asked = Amount(wanted.tokens, None if self.limit.usd is None else wanted.usd)
            self._granted = self._counted(await _in_thread(ledger.lease, asked))
        except Exception as problem:
            self._ledger_problem = problem
        if not wanted.within(self._granted):
            self._ceiling = _each(min, self._ceiling, self._granted)
        self._wake()


async def _in_thread(work: Callable[[Amount], T], amount: Amount) -> T:
    """Unlike `asyncio.to_thread`, it lets a cancelled run exit while the ledger hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work(amount))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _each(pick: Callable[[float, float], float], one: Amount, other: Amount) -> Amount:
    return Amount(int(pick(one.tokens, other.tokens)), pick(one.usd or 0.0, other.usd or 0.0))
