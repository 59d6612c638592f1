"""Rate control for one model: how many calls at once, how fast, how often to try again and when to stop."""

import asyncio
import random
from collections import Counter

from promptci.calls.send_rate import SendRate
from promptci.core.errors import Unanswered
from promptci.providers.failures import AttemptFailed

HOSTED_CONCURRENCY = 200
"""Calls at once to a provider that takes a key."""
LOCAL_CONCURRENCY = 4
"""Calls at once, at first, to a server that takes none. It is usually one machine, which queues the rest."""

_ATTEMPTS = 5
_ATTEMPTS_IF_FLAKY = 16
"""The most attempts at one call, once a retry has been seen to succeed on this server."""
_BILLED_ATTEMPTS, _BILLED_ATTEMPTS_IF_FLAKY = 3, 8
"""The most failed attempts at one call that may be paid for."""
_TIMEOUTS = 2
_FAILED_CALLS_IF_DOWN = 10
"""A server that fails this many calls in a row, retries and all, is down."""
_LONGEST_REFUSED = 120.0
"""Seconds. Providers' limits reset each minute, so a model that refuses every call for two will not recover soon."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0


class RateLimiter:
    """A call stays inside `async with limiter` through all its attempts, so its retries come before new calls."""

    def __init__(self, concurrency: int, max_concurrency: int, timeout: float) -> None:
        """`concurrency` is where it starts, and its minimum."""
        self._concurrency = self._min_concurrency = concurrency
        self._max_concurrency = max_concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._surplus = 0
        """Slots to remove as they come free, after the concurrency was lowered."""
        self._timeout = timeout
        self._patience = min(timeout, _LONGEST_REFUSED)
        self._now = asyncio.get_running_loop().time
        self._last_answer = self._now()
        self._rate = SendRate(self._last_answer)
        self._turn = asyncio.Lock()
        self._flaky = False
        self._given_up = 0
        """Calls given up since the last answer."""
        self._stopped: asyncio.Future[Unanswered] = asyncio.get_running_loop().create_future()

    async def __aenter__(self) -> None:
        await self._slots.acquire()

    async def __aexit__(self, *_: object) -> None:
        if self._surplus:
            self._surplus -= 1
        else:
            self._slots.release()

    def stop(self, problem: Unanswered) -> None:
        """Refuse every further attempt, all with the first reason given."""
        if not self._stopped.done():
            self._stopped.set_result(problem)

    def refuse_if_stopped(self) -> None:
        if self._stopped.done():
            problem = self._stopped.result()
            raise Unanswered(problem.cause, problem.message)

    async def wait_turn(self, failures_alone: int) -> None:
        if failures_alone:  # Tries at a server that seems to be down are spread out, to outlast a short outage.
            await self.pause(failures_alone * _FIRST_PAUSE / 2)
        async with self._turn:
            self.refuse_if_stopped()
            while seconds := self._rate.wait(self._now()):
                await self.pause(seconds)

    async def pause(self, seconds: float) -> None:
        await asyncio.wait([self._stopped], timeout=seconds)
        self.refuse_if_stopped()

    def answered(self, latency: float, retried: bool) -> None:
        self._last_answer = self._now()
        self._given_up = 0
        self._flaky |= retried
        # Allow more calls at once while answers are quick. Slow answers mean that the server is queueing, so fewer.
        if latency < self._timeout / 16 and self._concurrency < self._max_concurrency:
            self._concurrency += 1
            self._slots.release()
        elif latency > self._timeout / 8 and self._concurrency > self._min_concurrency:
            self._concurrency -= 1
            self._surplus += 1

    def pause_after(self, failures: list[AttemptFailed], began: float) -> float | None:
        """The seconds until a call's next attempt, or None to give up. `began` is when it was first tried."""
        last = failures[-1]
        refusals = self._rate.refused() if last.retry in ("rate_limit", "overload") else 0
        shortest = min(refusals * _FIRST_PAUSE / 10, _LONGEST_PAUSE / 2)
        kinds = Counter(failure.retry for failure in failures)
        if refusals and self._is_shut_for_good():
            return None
        if last.retry == "rate_limit":
            enough = len(failures) >= _ATTEMPTS and self._now() - max(began, self._last_answer) > self._patience
        else:
            enough = (
                last.retry is None
                or kinds["timeout"] >= _TIMEOUTS
                or sum(failure.billed for failure in failures)
                >= (_BILLED_ATTEMPTS_IF_FLAKY if self._flaky else _BILLED_ATTEMPTS)
                or len(failures) - kinds["rate_limit"] >= (_ATTEMPTS_IF_FLAKY if self._flaky else _ATTEMPTS)
            )
        if enough:
            return None
        if last.retry_after is not None:
            return last.retry_after + random.uniform(0, _FIRST_PAUSE / 4)
        longest = _LONGEST_PAUSE / 2 if self._flaky else _LONGEST_PAUSE
        return max(min(_FIRST_PAUSE * 2.0 ** min(len(failures) - 1, 8), longest) * random.uniform(0.5, 1), shortest)

    def gave_up(self, problem: Unanswered, began: float) -> None:
        """Count a call that failed for good, and stop calling this model if its server seems to be down."""
        if problem.cause == "transient" and self._last_answer <= began:
            self._given_up += 1
            if self._given_up >= _FAILED_CALLS_IF_DOWN or self._is_shut_for_good():
                self.stop(problem)

    def _is_shut_for_good(self) -> bool:
        shut_at = self._rate.shut_at
        return shut_at is not None and self._now() - max(shut_at, self._last_answer) > self._patience
