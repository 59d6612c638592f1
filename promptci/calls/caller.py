"""The path of every model call."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from promptci.calls.budget import Budget
from promptci.calls.cache import Cache, cache_key
from promptci.calls.recording import Recorder, Replay
from promptci.errors import Unanswered
from promptci.ledger import Amount
from promptci.providers.clients import missing_key
from promptci.providers.failures import AttemptFailed
from promptci.providers.prices import Prices
from promptci.providers.transport import Transport
from promptci.record import Spend
from promptci.redaction import Redactor
from promptci.request import Model, Request
from promptci.sample import Sample

_ATTEMPTS = 4


@dataclass(frozen=True, kw_only=True)
class CallSettings:
    state_folder: Path
    use_cache: bool = True
    concurrency: int | None = None
    """None lets rate control choose."""
    timeout: float = 120.0
    record: Path | None = None
    replay: Path | None = None


class Caller:
    """Serves one run. Ask it what is cached at any time; call models inside `async with`."""

    def __init__(
        self, settings: CallSettings, environ: Mapping[str, str], prices: Prices, budget: Budget, redactor: Redactor
    ) -> None:
        self.prices = prices
        self.budget = budget
        self.cleanup = AsyncExitStack()
        self.notices: list[str] = []
        self._environ = environ
        self._redactor = redactor
        self._replay = Replay(settings.replay) if settings.replay else None
        self._recorder = Recorder(settings.record) if settings.record else None
        self._cache = Cache(settings.state_folder if settings.use_cache and not self._replay else None)
        self._transport = Transport(environ, settings.timeout)
        self._slots = asyncio.Semaphore(settings.concurrency or 100)
        self._in_flight: dict[str, asyncio.Task[Sample]] = {}
        self._calls = self._cache_hits = 0

    async def __aenter__(self) -> "Caller":
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._in_flight.values():
            task.cancel()
        await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
        await self.cleanup.aclose()
        await self._transport.close()
        self.budget.close()
        if self._recorder:
            self._recorder.close()

    def close(self) -> None:
        self._cache.close()

    @property
    def spend(self) -> Spend:
        return Spend(self.budget.spent.tokens, self.budget.spent.usd, self._calls, self._cache_hits)

    def missing_key(self, model: Model) -> str | None:
        """The variable to set before this model can be called, if any."""
        return None if self._replay else missing_key(model.endpoint, self._environ)

    def stored(self, request: Request, index: int) -> Sample | None:
        """The answer, if it can be had for nothing."""
        sample = self._replay.get(request, index) if self._replay else self._cache.get(cache_key(request, index))
        return sample and replace(sample, cached=True, usd=self.prices.cost(request.model, sample))

    async def sample(self, request: Request, index: int, *, afresh: bool = False) -> Sample:
        """`afresh` replaces a stored answer."""
        if not afresh and (sample := self.stored(request, index)):
            self._cache_hits += 1
        elif self._replay:
            raise Unanswered("transient", "the recording has no answer to this request; record it again")
        else:
            key = cache_key(request, index)
            if key not in self._in_flight:
                self._in_flight[key] = asyncio.create_task(self._fetch(request, key))
            sample = await asyncio.shield(self._in_flight[key])
        if self._recorder:
            self._recorder.add(request, index, replace(sample, cached=False, usd=None))
        return sample

    async def _fetch(self, request: Request, key: str) -> Sample:
        try:
            if variable := self.missing_key(request.model):
                raise Unanswered("no_key", f"{variable} is not set")
            attempt = 0
            while True:
                attempt += 1
                try:
                    async with self._slots:
                        sample = await self._attempt(request)
                except AttemptFailed as failure:
                    if failure.cause != "transient" or attempt == _ATTEMPTS:
                        raise Unanswered(failure.cause, self._redactor.text(failure.message)[:500]) from None
                    await asyncio.sleep(failure.retry_after or 0.1 * 2**attempt)
                else:
                    self._cache.put(key, replace(sample, usd=None))
                    return sample
        finally:
            del self._in_flight[key]

    async def _attempt(self, request: Request) -> Sample:
        billed = reserved = self.prices.worst_case(request)
        await self.budget.reserve(reserved)
        self._calls += 1
        try:
            sample = self._redactor.data(await self._transport.send(request))
            usd = self.prices.cost(request.model, sample)
            if sample.usage:
                billed = Amount(sample.usage.tokens, usd)
            return replace(sample, usd=usd)
        except AttemptFailed as failure:
            if not failure.billed:
                billed = Amount()
            raise
        finally:
            self.budget.settle(reserved, billed)
