"""The paid part of a call: rate control, a reservation for each attempt, and retries."""

import asyncio
import sys
import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from promptci.calls.budget import NOTHING, Budget
from promptci.calls.counter import TokenCounter
from promptci.calls.probation import Probation
from promptci.calls.prompt_cache import PromptCache
from promptci.calls.rate_limiter import HOSTED_CONCURRENCY, LOCAL_CONCURRENCY, RateLimiter
from promptci.calls.spending import SpendLog
from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.core.request import DEFAULT_TIMEOUT, Endpoint, Model, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import Body
from promptci.providers.endpoints import is_providers_own
from promptci.providers.failures import AttemptFailed, stop_provider
from promptci.providers.prices import Prices
from promptci.providers.transport import Transport
from promptci.support.redaction import Redactor
from promptci.support.strings import shorten

_LONGEST_MESSAGE = 600
_TIMED_AT_ONCE = 20
"""Calls at once to a hosted model whose latency is checked."""


class Sender:
    def __init__(
        self,
        environ: Mapping[str, str],
        concurrency: int | None,
        timeout: float | None,
        prices: Prices,
        budget: Budget,
        log: SpendLog,
        redactor: Redactor,
    ) -> None:
        self.uncounted = 0
        """Attempts that were charged their whole reservation, since nobody knows what they used."""
        self.timed: set[Model] = set()
        """The models that this run calls, if it has a check on latency. Otherwise empty."""
        self.counter = TokenCounter(self._count, prices.counted)
        self.prompt_cache = PromptCache()
        self._environ = environ
        self._concurrency = concurrency
        self._timeout = timeout
        self._prices = prices
        self._budget = budget
        self._log = log
        self._redactor = redactor
        self._slots = asyncio.Semaphore(concurrency or sys.maxsize)
        self._transports: dict[Endpoint, Transport] = {}
        self._limiters: dict[Model, RateLimiter] = {}
        self._probations: dict[Model, Probation] = {}
        self._stopped: dict[Endpoint | None, Unanswered] = {}

    async def send(self, request: Request, keep: Callable[[Sample], None]) -> Sample:
        """`keep` is given the answer as soon as it arrives, so that no later error loses it. Raises `Unanswered`."""
        request = await self.counter.tighten(request)
        return await self.prompt_cache.send(request, lambda marked: self._send(marked, keep))

    async def _send(self, request: Request, keep: Callable[[Sample], None]) -> Sample:
        limiter = self._limiter(request.model)
        if not self._log.total.calls:
            await asyncio.sleep(0)  # Let the other first calls import their SDKs before this one's clock starts.
        unreported: list[Amount] = []
        try:
            async with limiter:
                sample = await self._with_retries(request, keep, unreported)
            if unreported and sample.usage:
                # Every attempt sent the same input, so the answer's count is theirs too.
                most = self._prices.worst_case(replace(request, max_input_tokens=sample.usage.input_tokens))
                self._budget.correct(most * len(unreported) - sum(unreported, NOTHING))
                unreported = [most] * len(unreported)
            return sample
        finally:
            self.uncounted += len(unreported)
            for charge in unreported:
                self._log.add(request.model.id, charge)

    def stop(self, problem: Unanswered, endpoint: Endpoint | None = None) -> None:
        """Send nothing more to one endpoint, or to any. Attempts under way are paid for, so they go on."""
        self._stopped.setdefault(endpoint, problem)
        for model, limiter in self._limiters.items():
            if endpoint in (None, model.endpoint):
                limiter.stop(problem)

    async def close(self) -> None:
        await self.counter.close()
        for transport in self._transports.values():
            await transport.close()

    async def _count(self, model: Model, path: str, body: Body) -> int:
        self._limiter(model).refuse_if_stopped()
        try:
            async with self._slots:
                return await self._transports[model.endpoint].count(path, body)
        except AttemptFailed as failure:
            raise self._problem(failure) from None

    def _limiter(self, model: Model) -> RateLimiter:
        if not self._limiters:
            # Importing an SDK stalls every call in flight, so all are imported before any clock starts.
            for timed in self.timed:
                self._new_limiter(timed)
        return self._limiters.get(model) or self._new_limiter(model)

    def _new_limiter(self, model: Model) -> RateLimiter:
        endpoint = model.endpoint
        is_local = endpoint.client in ("openai", "anthropic") and not endpoint.secret_variables
        at_first = LOCAL_CONCURRENCY if is_local else HOSTED_CONCURRENCY
        if self._concurrency:
            # `_slots` keeps the user's limit. The limiter allows more, so a call pausing to retry blocks no other.
            at_first = HOSTED_CONCURRENCY + self._concurrency
        if endpoint not in self._transports and not self._why_stopped(endpoint):
            # Planning registers the configured endpoints too. This covers any other, just before its key is first used.
            self._redactor.add_endpoint(endpoint)
            try:
                self._transports[endpoint] = Transport(endpoint, self._environ, self._timeout)
            except AttemptFailed as failure:
                self.stop(self._problem(failure), endpoint)
        at_most = HOSTED_CONCURRENCY
        if model in self.timed and not self._concurrency:
            # Time spent in a queue, at a local server or in this process, would be measured as the model's latency.
            at_first = at_most = 1 if is_local else _TIMED_AT_ONCE
        limiter = self._limiters[model] = RateLimiter(at_first, at_most, self._timeout or DEFAULT_TIMEOUT)
        self._probations[model] = Probation(trusted=is_providers_own(endpoint))
        if problem := self._why_stopped(endpoint):
            limiter.stop(problem)
        return limiter

    def _why_stopped(self, endpoint: Endpoint) -> Unanswered | None:
        return self._stopped.get(endpoint) or self._stopped.get(None)

    async def _with_retries(self, request: Request, keep: Callable[[Sample], None], unreported: list[Amount]) -> Sample:
        limiter, probation = self._limiters[request.model], self._probations[request.model]
        began = time.monotonic()
        failures: list[AttemptFailed] = []
        while True:
            async with self._slots, probation:
                await limiter.wait_turn(probation.failures_alone)
                if not failures:
                    began = time.monotonic()
                try:
                    sample = await self._attempt(request, keep, unreported)
                except AttemptFailed as failure:
                    failures.append(failure.with_traceback(None))
                    if probation.is_down_after(failure):
                        limiter.stop(self._problem(failure))
                else:
                    probation.answered(request, sample)
                    self.counter.check(request, sample)
                    limiter.answered(sample.latency, retried=bool(failures))
                    return sample
            if (pause := limiter.pause_after(failures, began)) is None:
                raise self._give_up(request.model, failures[-1], began)
            await limiter.pause(pause)

    async def _attempt(self, request: Request, keep: Callable[[Sample], None], unreported: list[Amount]) -> Sample:
        """If the attempt may have been billed but no usage says how much, its charge is added to `unreported`."""
        model, bound = request.model, self._prices.worst_case(request)
        counted, probation = self._prices.tightened(request), self._probations[model]
        reserved, headroom = bound if counted is request else self._prices.worst_case(counted), NOTHING
        if added := probation.most_added:
            most = self._prices.worst_case(replace(counted, max_input_tokens=counted.max_input_tokens + added))
            reserved, headroom = (most, NOTHING) if probation.seen_adding else (reserved, most - reserved)
        await self._budget.reserve(reserved, headroom)
        billed = NOTHING

        def on_connected() -> None:
            nonlocal billed
            billed = reserved  # Until the server says otherwise: it may bill a call that is cut off or cancelled.

        try:
            self._limiters[model].refuse_if_stopped()
            sample = await self._transports[model.endpoint].send(request, on_connected)
            keep(sample)
            if sample.usage:
                billed = Amount(sample.usage.tokens, self._prices.cost(model, sample))
                self._log.add(model.id, billed)
        except AttemptFailed as failure:
            if not failure.billed:
                billed = NOTHING
            raise
        finally:
            self._budget.settle(reserved, billed, headroom)
            if billed is reserved:
                unreported.append(billed)
        if sample.usage and not billed.within(Amount(bound.tokens, self._budget.limit.usd and bound.usd)):
            raise _overbilled(request, sample, bound, billed)
        return sample

    def _give_up(self, model: Model, failure: AttemptFailed, began: float) -> Unanswered:
        problem, limiter = self._problem(failure), self._limiters[model]
        if failure.stops == "provider":
            self.stop(problem, model.endpoint)
        elif failure.stops == "model":
            limiter.stop(problem)
        else:
            limiter.gave_up(problem, began)
            return problem
        limiter.refuse_if_stopped()  # Calls that were in flight together all get the first one's message.
        return problem

    def _problem(self, failure: AttemptFailed) -> Unanswered:
        message = " ".join(self._redactor.text(failure.message).split())
        return Unanswered(failure.cause, shorten(message, _LONGEST_MESSAGE))


def _overbilled(request: Request, sample: Sample, reserved: Amount, billed: Amount) -> AttemptFailed:
    provider = request.model.endpoint.name
    sizes = f"{billed.tokens:,} tokens for a call that reserved {reserved.tokens:,}"
    if billed.tokens <= reserved.tokens:
        sizes = f"${billed.usd or 0:.6f} for a call that reserved ${reserved.usd or 0:.6f}"
        step = "set its real rates under `prices`"
    elif sample.usage and sample.usage.output_tokens > request.max_output_tokens:
        step = f"it went past the output cap, so check `providers.{provider}.cap_field` and `thinking_margin`"
    else:
        margin = round(sample.usage.input_tokens if sample.usage else billed.tokens, -2) + 200
        step = f"it adds input of its own, so set `providers: {{{provider}: {{token_margin: {margin}}}}}`"
    return stop_provider(f"{provider} billed more than was reserved ({sizes}) and was stopped; {step} in promptci.yaml")
