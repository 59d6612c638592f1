"""Hold a suite's samples back until its program has shown that it calls its models through the gateway.

One that does not is outside the budget, and may be a client of some server that both sides share.
"""

import asyncio
from collections.abc import Callable, Coroutine

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.support.strings import counted

Run = Callable[[Calls, int], Coroutine[None, None, Sample]]

_WAVES = (1, 2, 5)
"""How many cases are tried together. More than one is tried because some cases rightly need no model."""


class FirstSamples:
    def __init__(self, on_base: bool) -> None:
        self.cases: dict[str, Run] = {}
        """All of the suite's, by their targets' digests, even those that this run leaves out."""
        self.reached = False
        self._on_base = on_base
        self._settled = asyncio.Event()
        self._trying: asyncio.Task[None] | None = None
        self._tried: dict[tuple[str, int], asyncio.Task[Sample]] = {}

    def reach(self) -> None:
        """A call has come to the gateway."""
        self.reached = True
        self._settled.set()

    async def answer(self, case: str, calls: Calls, index: int) -> Sample:
        """Raises `Unanswered`."""
        if self._trying is None:
            self._trying = asyncio.create_task(self._try(case, calls, index))
            calls.cleanup.push_async_callback(self._end)
        await self._settled.wait()
        if self.reached:
            if (tried := self._tried.pop((case, index), None)) is None:
                return await self.cases[case](calls, index)
            await asyncio.wait([self._trying])  # Or the run might end while another that was tried is being paid for.
            return await tried
        if own := self._tried.get((case, index)):
            own.result()
        faults = [task.exception() for task in self._tried.values()]
        if all(faults) and isinstance(fault := faults[0], Unanswered):
            raise Unanswered(fault.cause, f"not run, as the first samples all failed: {fault.message}")
        raise self.missed(f"in its first {counted(len(faults), 'sample')}" if faults[1:] else "in its first sample")

    def missed(self, when: str) -> Unanswered:
        message = (
            f"the program made no call through the gateway {when}, so it was stopped. Have it take its key and base "
            "URL from the environment; for a server, use `service`; to accept spending that is neither counted nor "
            "capped, set `unmetered: true`"
        )
        # A base like this must not hold up the change that mends it. A head like this must never pass.
        return Unanswered("rejected" if self._on_base else "transient", message)

    async def _try(self, first: str, calls: Calls, index: int) -> None:
        # Spread over the suite, since cases of one kind tend to stand together.
        others = [case for case in reversed(self.cases) if case != first]
        count = min(sum(_WAVES) - 1, len(others))
        chosen = [first, *(others[number * len(others) // count] for number in range(count))]
        for size in _WAVES:
            wave, chosen = chosen[:size], chosen[size:]
            if wave and not self.reached:
                tasks = {(case, index): asyncio.create_task(self.cases[case](calls, index)) for case in wave}
                self._tried |= tasks
                await asyncio.gather(*tasks.values(), return_exceptions=True)
        self._settled.set()

    async def _end(self) -> None:
        assert self._trying
        self._trying.cancel()
        await asyncio.wait([self._trying])
        self._trying, self._tried, self._settled, self.reached = None, {}, asyncio.Event(), False
