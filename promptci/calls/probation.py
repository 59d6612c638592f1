"""Care with a server that may bill more than we reserve, or bill for nothing."""

import asyncio
import time

from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.providers.failures import AttemptFailed

_FAILURES = 10
"""This many billed failures in a row begin a probation, and this many failures during one end in a stop."""
_SLOW_FAILURES, _SLOW_SECONDS = 3, 30.0
"""Fewer are enough to stop if they take this long, since every other call is waiting."""


class Probation:
    """On probation, a model is sent one attempt at a time until it answers. Each attempt is inside `async with`.

    A proxy starts on probation: it may add a prompt of its own or ignore our output cap, which only an answer shows.
    A server that keeps failing goes on it too, or an outage would be charged to the budget 200 calls at a time.
    """

    def __init__(self, *, trusted: bool) -> None:
        self.most_added: int | None = 0 if trusted else None
        """The most input tokens that the server may be adding to every request. None until an answer shows it."""
        self.seen_adding = False
        self.failures_alone = 0
        self._active = not trusted
        self._lock = asyncio.Lock()
        self._alone: asyncio.Task[object] | None = None
        self._billed_failures = 0
        self._failing_since = 0.0

    async def __aenter__(self) -> None:
        if self._active:
            await self._lock.acquire()
            if self._active:
                self._alone = asyncio.current_task()
            else:
                self._lock.release()

    async def __aexit__(self, *_: object) -> None:
        if self._is_alone():
            self._alone = None
            self._lock.release()

    def answered(self, request: Request, sample: Sample) -> None:
        self._active, self._billed_failures, self.failures_alone = False, 0, 0
        if usage := sample.usage:
            # A long prompt's loose bound can hide what was added, but not that it is part of the smallest count.
            added = max(usage.input_tokens - request.model.endpoint.token_margin, 0)
            self.most_added = added if self.most_added is None else min(self.most_added, added)
            self.seen_adding |= usage.input_tokens > request.max_input_tokens

    def is_down_after(self, failure: AttemptFailed) -> bool:
        if failure.cause != "transient" or failure.retry == "rate_limit":
            return False
        self._billed_failures += failure.billed
        self._active |= self._billed_failures >= _FAILURES
        if not (self._active and self._is_alone()):
            return False
        if not self.failures_alone:
            self._failing_since = time.monotonic()
        self.failures_alone += 1
        is_slow = time.monotonic() - self._failing_since > _SLOW_SECONDS
        return self.failures_alone >= (_SLOW_FAILURES if is_slow else _FAILURES)

    def _is_alone(self) -> bool:
        return self._alone is not None and self._alone is asyncio.current_task()
