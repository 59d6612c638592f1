"""When each case may start, so that a short budget finishes some cases instead of running out halfway through all."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from promptci.calls.budget import NOTHING, Budget
from promptci.calls.lease import counted_under, smaller
from promptci.core.amount import Amount

_PROGRAMS_AT_FIRST = 16
"""How many cases of unknown cost start together, before any has shown what it costs."""


class Admission:
    """Starts cases in the order that they ask, each once its worst case fits beside those of the cases in progress.

    What is set aside for a case is only an estimate: the budget's reservations keep the ceiling. A case waits only
    before it starts, and only for other cases to end, so there is no deadlock.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._running = self._finished = 0
        self._queue: deque[tuple[Amount, bool, asyncio.Future[Amount]]] = deque()

    @asynccontextmanager
    async def admit(self, worst_case: Amount, *, open_ended: bool = False) -> AsyncIterator[None]:
        """Wrap all the calls of one case in this. Do not nest it.

        `open_ended` is for a case that runs a program, whose calls come on top of `worst_case`. A case that the
        budget cannot pay for still starts in the end, as its answers may be cached, but it can reserve nothing.
        """
        worst_case = counted_under(self._budget.limit, worst_case)
        set_aside = None if self._queue else self._start(worst_case, open_ended)
        if set_aside is None:
            turn: asyncio.Future[Amount] = asyncio.get_running_loop().create_future()
            self._queue.append((worst_case, open_ended, turn))
            try:
                set_aside = await turn
            except asyncio.CancelledError:
                if not turn.cancelled():
                    self._finish(turn.result())
                raise
        try:
            yield
        finally:
            self._finish(set_aside)

    def _start(self, worst_case: Amount, open_ended: bool) -> Amount | None:
        """What is now set aside for the case, or None if it has to wait."""
        budget = self._budget
        cost = worst_case + self._program_estimate() if open_ended else worst_case
        if not self._running:
            budget.cached_only = not self._could_finish_alone(cost)
        elif budget.cached_only:
            # Cases that may pay never run beside cases that may not, as the budget cannot tell their calls apart.
            if self._could_finish_alone(cost):
                return None
        elif not budget.affords(budget.expected + cost):
            return None
        self._running += 1
        budget.expected += cost
        return cost

    def _finish(self, set_aside: Amount) -> None:
        self._running -= 1
        self._finished += 1
        self._budget.expected = self._budget.expected - set_aside if self._running else NOTHING
        self._budget.cached_only &= self._running > 0
        while self._queue:
            worst_case, open_ended, turn = self._queue[0]
            if not turn.cancelled():
                if (next_set_aside := self._start(worst_case, open_ended)) is None:
                    return
                turn.set_result(next_set_aside)
            self._queue.popleft()

    def _could_finish_alone(self, cost: Amount) -> bool:
        """Alone, a case can make its calls one by one, so it needs only its likely use plus one call's worst case."""
        budget = self._budget
        return budget.affords(smaller(cost, cost * budget.share_billed + budget.largest_attempt))

    def _program_estimate(self) -> Amount:
        """Twice the average case so far, plus one call's worst case."""
        budget = self._budget
        if not self._finished:
            return budget.ceiling * (1 / _PROGRAMS_AT_FIRST)
        return budget.used * (2 / self._finished) + budget.largest_attempt
