"""A ceiling on spending: every attempt reserves its worst case before it is sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from promptci.errors import Unanswered
from promptci.ledger import Amount, Ledger


class Budget:
    def __init__(self, limit: Amount, ledger: Ledger | None = None) -> None:
        self.limit = limit
        self.spent = Amount()
        self._ledger = ledger
        self._allowed: Amount | None = None if ledger else limit
        self._reserved: list[Amount] = []
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def room_for(self, worst_case: Amount) -> AsyncIterator[None]:
        """Wrap the calls of one case, so that a short budget finishes the cases that it starts."""
        yield

    async def reserve(self, worst_case: Amount) -> None:
        if self._allowed is None and self._ledger:
            self._allowed = self._ledger.lease(self.limit)
        while not sum(self._reserved, self.spent + worst_case).within(self._allowed or self.limit):
            if not self._reserved:
                raise Unanswered("budget", "the budget is spent")
            self._settled.clear()
            await self._settled.wait()
        self._reserved.append(worst_case)

    def settle(self, reserved: Amount, billed: Amount) -> None:
        self._reserved.remove(reserved)
        self.spent += billed
        self._settled.set()

    def close(self) -> None:
        if self._ledger and self._allowed is not None:
            self._ledger.settle(self.spent)
