"""A program that is started once for a side, and then answers many samples, several at a time.

Each sample has a ticket, which comes back on its model calls, so that each call is charged to the right sample.
Where that fails, samples are taken one at a time. One that fails beside others is run again alone, since they may
have been the cause.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial

from msgspec import Struct

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.targets.meter import Meter, MeterFor
from promptci.targets.program import Program, ProgramTarget
from promptci.targets.running import GRACE_SECONDS, Process

MOST_AT_ONCE = 128
TICKETS = {"PROMPTCI_TICKETS": "1"}
"""Has a Python process put the ticket on its calls. See workspace/inside/promptci_tickets.py."""


class Failed(Exception):
    """The program gave an error for one sample, and can go on with others."""

    def __init__(self, what: str, details: str = "") -> None:
        self.what, self.details = what, details


class Started(Struct):
    process: Process
    ask: Callable[[ProgramTarget, str], Awaitable[str]]
    """Takes a case and its ticket. Raises `Failed`, or `ConnectionError` if the program broke off."""


class Resident(Program):
    _session: "_Session | None" = None

    def start(self, meter_for: MeterFor, meter: Meter) -> AbstractAsyncContextManager[Started]:
        """Ready for samples. `meter` has the calls that starting takes. Raises `Unanswered`."""
        raise NotImplementedError

    async def run(self, target: ProgramTarget, calls: Calls, index: int) -> Sample:
        if self._session is None:
            self._session = _Session(self, calls, target.output_cap)
            calls.cleanup.push_async_callback(self._end)
        calls = _Remembering(calls)
        sample = None
        for alone in (False, True):
            sample = sample or await self._session.attempt(target, self.meter(calls, index, target.output_cap), alone)
        assert sample
        return sample

    async def _end(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


class _Remembering(Struct):
    """So that a sample's second attempt does not pay again, even with no cache."""

    calls: Calls
    answers: dict[tuple[str, int], Sample] = {}

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.calls.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        if (request.digest, index) not in self.answers:
            self.answers[request.digest, index] = await self.calls.sample(request, index)
        return self.answers[request.digest, index]


class _Attempt(Struct):
    meter: Meter
    alone: bool
    had_company: bool = False
    mixed_up: bool = False


class _Session:
    def __init__(self, program: Resident, calls: Calls, output_cap: int) -> None:
        self._program = program
        self._new_meter = partial(program.meter, calls, 0, output_cap)
        self._background = self._new_meter()
        """For the calls that belong to no sample, such as those that build an index at the start."""
        self._most = min(program.workspace.concurrency or MOST_AT_ONCE, MOST_AT_ONCE)
        self._tickets = map(str, itertools.count())
        self._active: dict[str, _Attempt] = {}
        self._keeps_tickets: bool | None = None
        self._door, self._changed = asyncio.Lock(), asyncio.Event()
        self._running = AsyncExitStack()
        self._started: Started | None = None
        self._spoiled = False
        self._cannot_start: Unanswered | None = None

    async def attempt(self, target: ProgramTarget, meter: Meter, alone: bool) -> Sample | None:
        """None if it went wrong in a way that another sample may have caused. Raises `Unanswered`."""
        ticket, attempt = next(self._tickets), _Attempt(meter, alone)
        async with self._door:
            while self._active and not self._has_room(attempt):
                self._changed.clear()
                await self._changed.wait()
            started = await self._ready()
            if self._active:
                attempt.had_company = next(iter(self._active.values())).had_company = True
            self._active[ticket] = attempt
        asking = asyncio.ensure_future(started.ask(target, ticket))
        try:
            await meter.wait_for(asking, started.process.exited, meter.faulted)
            if meter.fault:  # Let it clean up after the error that it was just given.
                await asyncio.wait([asking], timeout=GRACE_SECONDS)
            if not asking.done() or isinstance(asking.exception(), ConnectionError):
                self._spoiled = True
            await meter.settled()
            if attempt.mixed_up:
                return None
            if meter.fault:
                raise meter.fault
            if asking.done() and not asking.exception():
                return meter.sample(asking.result())
            if attempt.had_company:
                return None
            if asking.done() and isinstance(error := asking.exception(), Failed):
                raise started.process.failure(error.what, error.details, own_fault=meter.answered)
            raise await started.process.last_words(meter)
        finally:
            if not asking.cancel():
                asking.exception()  # Or asyncio would log an error that nobody looked at.
            del self._active[ticket]
            self._changed.set()

    def _has_room(self, attempt: _Attempt) -> bool:
        unmetered = self._keeps_tickets is None and not self._program.home.first_samples
        shares = (self._keeps_tickets or unmetered) and not self._spoiled and len(self._active) < self._most
        return shares and not (attempt.alone or next(iter(self._active.values())).alone)

    async def _ready(self) -> Started:
        if self._cannot_start:
            raise Unanswered(self._cannot_start.cause, self._cannot_start.message)
        if not self._active and (self._started is None or self._spoiled or self._started.process.exited.done()):
            await self._running.aclose()
            self._background, self._spoiled = self._new_meter(), False
            try:
                start = self._program.start(self._meter_for, self._background)
                self._started = await self._running.enter_async_context(start)
                if self._background.fault:
                    raise self._background.fault
            except Unanswered as fault:
                self._cannot_start = self._background.fault or fault
                raise self._cannot_start from None
        assert self._started
        return self._started

    def _meter_for(self, ticket: str | None) -> Meter:
        if ticket in self._active:
            if self._keeps_tickets is None:
                self._keeps_tickets = True
                self._changed.set()
            return self._active[ticket].meter
        if ticket is not None or not self._active:
            return self._background
        self._keeps_tickets = False
        if len(self._active) == 1:
            return next(iter(self._active.values())).meter
        for attempt in self._active.values():
            attempt.mixed_up = True
        raise Unanswered("transient", "this call cannot be told from those of other samples, so each is run again")

    async def close(self) -> None:
        await self._running.aclose()
