"""Every model call comes here. It gets a stored answer if there is one, and identical calls share one paid call."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from promptci.calls.admission import Admission
from promptci.calls.budget import Budget
from promptci.calls.cache import Cache, cache_key, size_limit
from promptci.calls.counter import LONG_PROMPT
from promptci.calls.recording import Recorder, Replay
from promptci.calls.sender import Sender
from promptci.calls.spending import SpendLog
from promptci.calls.stored import from_store, is_doubtful, to_store
from promptci.core.errors import Unanswered
from promptci.core.record import Spend
from promptci.core.request import Model, Request
from promptci.core.sample import Sample
from promptci.providers.clients import missing_key
from promptci.providers.prices import Prices
from promptci.support.redaction import Redactor
from promptci.support.strings import counted

_GRACE_SECONDS = 1.0
"""How long a cancelled run waits for answers that it has already paid for."""
_GRACE_SECONDS_WITH_LEDGER = 6.0
"""A call that is cut off costs later pushes its worst case. GitHub kills a job 10 s after cancelling it."""


@dataclass(frozen=True, kw_only=True)
class CallSettings:
    state_folder: Path
    use_cache: bool = True
    concurrency: int | None = None
    """The most calls at once. None lets the rate limiter choose."""
    timeout: float | None = None
    record: Path | None = None
    replay: Path | None = None


class Caller:
    """Serves one run. Ask it what is cached at any time; call models inside one `async with`."""

    def __init__(
        self, settings: CallSettings, environ: Mapping[str, str], prices: Prices, budget: Budget, redactor: Redactor
    ) -> None:
        self.prices = prices
        self.budget = budget
        self.admission = Admission(budget)
        self.cleanup = AsyncExitStack()
        self.notices: list[str] = []
        self.largest_refused: Request | None = None
        """Of the requests that did not fit in the budget."""
        self._environ = environ
        self._redactor = redactor
        self._replay = Replay(settings.replay) if settings.replay else None
        self._recorder = Recorder(settings.record) if settings.record else None
        folder = settings.state_folder if settings.use_cache and not self._replay else None
        prices.memo = self._cache = Cache(folder, size_limit(environ), self._notify)
        self._log = SpendLog(settings.state_folder, self._notify)
        self._sender = Sender(environ, settings.concurrency, settings.timeout, prices, budget, self._log, redactor)
        self._missing_keys: dict[Model, str | None] = {}
        self._in_flight: dict[str, asyncio.Task[Sample]] = {}
        self._cache_hits = 0

    async def __aenter__(self) -> "Caller":
        """Raises `UsageError` if answers could not be kept."""
        self._cache.open()
        if self._recorder:
            self._recorder.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sender.stop(Unanswered("cancelled", "the run was cancelled"))
        # These steps run from the last to the first, and each runs even if another raises.
        async with AsyncExitStack() as steps:
            if self._recorder:
                steps.callback(self._recorder.close)
            steps.push_async_callback(self.budget.close)
            steps.callback(self._log.flush)
            steps.push_async_callback(self._sender.close)
            steps.push_async_callback(self.cleanup.aclose)
            await self._end_calls()
        if self._cache.problem:
            self._notify(f"Some answers were not stored, as {self._cache.problem}.")
        if count := self._sender.uncounted:
            calls = counted(count, "call")
            self._notify(f"Spend includes the worst case of {calls} that ended with no usage reported.")

    def close(self) -> None:
        self._cache.close()

    @property
    def spend(self) -> Spend:
        """What this run has paid so far. `calls` counts the attempts that were, or may have been, billed."""
        paid = self._log.total
        return Spend(paid.amount.tokens, paid.amount.usd, paid.calls, self._cache_hits)

    def missing_key(self, model: Model) -> str | None:
        """The variable to set before this model can be called, if any."""
        if model not in self._missing_keys:
            self._missing_keys[model] = None if self._replay else missing_key(model.endpoint, self._environ)
        return self._missing_keys[model]

    def time_calls(self, models: Iterable[Model]) -> None:
        """Send to these models in a way that keeps promptci's own delays out of their measured latency."""
        self._sender.timed = {model for model in models if not self.missing_key(model)}

    async def expect(self, calls: Iterable[tuple[Request, int]]) -> None:
        """Be told of the run's first samples, to count the long ones and to find the prefixes that they share."""
        long = {cache_key(*call): call[0] for call in calls if call[0].max_input_tokens > LONG_PROMPT}
        unpaid = [each for key, each in long.items() if not (self.missing_key(each.model) or self._cache.read(key))]
        if unpaid and not self._replay:
            self._sender.prompt_cache.expect(unpaid)
            await self._sender.counter.count_ahead(unpaid, self.budget.ceiling.tokens)

    def stored(self, request: Request, index: int) -> Sample | None:
        """The answer from the cache or the recording, if it is there. No model is called."""
        return self._stored(request, index, cache_key(request, index))

    def earlier_run(self, request: Request, index: int) -> str | None:
        """The id of the run that paid for a cached answer, unless it was this one. A recording counts as this run's."""
        return self._cache.earlier_run(cache_key(request, index))

    async def sample(self, request: Request, index: int, *, afresh: bool = False) -> Sample:
        """Sample number `index` of the request. `afresh` passes over what earlier runs cached. Raises `Unanswered`."""
        key = cache_key(request, index)
        outdated = afresh and self._cache.earlier_run(key) is not None
        if not outdated and (sample := self._stored(request, index, key)):
            self._cache_hits += 1
            return sample
        if self._replay:
            if self._replay.get(request, index):
                message = "the recorded answer holds a secret that is not set here, or that promptci 1.0 cut out"
                raise Unanswered("transient", f"{message}; set it, or record again")
            raise Unanswered("transient", "the recording has no answer to this request; record it again")
        if variable := self.missing_key(request.model):
            raise Unanswered("no_key", f"{variable} is not set")
        if key not in self._in_flight:
            self._in_flight[key] = asyncio.create_task(self._fetch(request, index, key))
        # If this task is cancelled, the call goes on: it is already paid for, and other tasks may be waiting for it.
        return await asyncio.shield(self._in_flight[key])

    def _stored(self, request: Request, index: int, key: str) -> Sample | None:
        stored = self._replay.get(request, index) if self._replay else self._cache.get(key)
        if stored and is_doubtful(request, stored):
            if not self._replay:
                return None
            self._notify("promptci 1.0 made this recording, and may have misread some of its answers. Record it again.")
        if stored is None or (sample := from_store(stored, self._redactor)) is None:
            return None
        if self._recorder:
            self._recorder.add(request, index, self._redactor.sealed(stored))
        return replace(sample, cached=True, usd=self.prices.uncached_cost(request.model, sample))

    async def _fetch(self, request: Request, index: int, key: str) -> Sample:
        def keep(sample: Sample) -> None:
            stored = to_store(sample, self._redactor)
            self._cache.put(key, stored)
            if self._recorder:
                self._recorder.add(request, index, stored)
            if self._cache.problem:
                self._sender.stop(Unanswered("transient", str(self._cache.problem)))

        try:
            sample = await self._sender.send(request, keep)
            return replace(sample, usd=self.prices.uncached_cost(request.model, sample))
        except Unanswered as problem:
            if problem.cause == "budget":
                refused = (request, self.largest_refused or request)
                self.largest_refused = max(refused, key=lambda each: each.max_input_tokens + each.max_output_tokens)
            raise
        finally:
            del self._in_flight[key]

    async def _end_calls(self) -> None:
        if tasks := list(self._in_flight.values()):
            grace = _GRACE_SECONDS_WITH_LEDGER if self.budget.outlives_run else _GRACE_SECONDS
            try:
                await asyncio.wait(tasks, timeout=grace)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _notify(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
