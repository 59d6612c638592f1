"""The paid part of a call: rate control, a reservation for each attempt, and retries."""

import asyncio
import sys
import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from promptci.calls.budget import NOTHING, Budget
from promptci.calls.lane import NARROW, WIDE, Lane
from promptci.calls.spending import SpendLog
from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.core.request import Endpoint, Model, Request
from promptci.core.sample import Sample
from promptci.providers.failures import AttemptFailed, stop_provider
from promptci.providers.prices import Prices
from promptci.providers.transport import Transport
from promptci.support.redaction import Redactor
from promptci.support.strings import shorten

_LONGEST_MESSAGE = 600
_TIMED_AT_ONCE = 20


class Sender:
    def __init__(
        self,
        environ: Mapping[str, str],
        concurrency: int | None,
        timeout: float,
        prices: Prices,
        budget: Budget,
        log: SpendLog,
        redactor: Redactor,
    ) -> None:
        self.uncounted = 0
        """Attempts that were charged their whole reservation, since nobody knows what they used."""
        self.timed: set[Model] = set()
        """The models of a run that checks latency."""
        self._environ = environ
        self._concurrency = concurrency
        self._timeout = timeout
        self._prices = prices
        self._budget = budget
        self._log = log
        self._redactor = redactor
        self._slots = asyncio.Semaphore(concurrency or sys.maxsize)
        self._transports: dict[Endpoint, Transport] = {}
        self._lanes: dict[Model, Lane] = {}
        self._stopped: dict[Endpoint | None, Unanswered] = {}

    async def send(self, request: Request, keep: Callable[[Sample], None]) -> Sample:
        """`keep` gets the answer the moment that it is paid for. Raises `Unanswered`."""
        if not self._lanes:
            # Importing an SDK stalls every call in flight, so all are imported before any clock starts.
            for model in self.timed:
                self._open_lane(model)
        lane = self._lanes.get(request.model) or self._open_lane(request.model)
        if not self._log.total.calls:
            await asyncio.sleep(0)  # Let the other first calls import their SDKs before this one's clock starts.
        async with lane:
            began = time.monotonic()
            failures: list[AttemptFailed] = []
            while True:
                try:
                    async with self._slots:
                        await lane.wait_turn()
                        if not failures:
                            began = time.monotonic()
                        sample = await self._attempt(request, lane, keep)
                except AttemptFailed as failure:
                    failures.append(failure.with_traceback(None))
                else:
                    lane.answered(sample.latency, retried=bool(failures))
                    return sample
                if (pause := lane.pause_after(failures, began)) is None:
                    raise self._give_up(request.model, failures[-1], began)
                await lane.pause(pause)

    def stop(self, problem: Unanswered, endpoint: Endpoint | None = None) -> None:
        """Send nothing more to one endpoint, or to any. Attempts under way are paid for, so they go on."""
        self._stopped.setdefault(endpoint, problem)
        for model, lane in self._lanes.items():
            if endpoint in (None, model.endpoint):
                lane.stop(problem)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _open_lane(self, model: Model) -> Lane:
        endpoint = model.endpoint
        keyless = endpoint.client in ("openai", "anthropic") and not endpoint.secret_variables
        # With `--concurrency`, the slots are the limit, and a call that pauses before a retry gives its slot up.
        width = WIDE + self._concurrency if self._concurrency else NARROW if keyless else WIDE
        if endpoint not in self._transports and not self._stop_for(endpoint):
            self._redactor.add_endpoint(endpoint)
            try:
                self._transports[endpoint] = Transport(endpoint, self._environ, self._timeout)
            except AttemptFailed as failure:
                self.stop(self._problem(failure), endpoint)
        widest = WIDE
        if model in self.timed and not self._concurrency:
            # A queue, at one machine's server or in this process, would count as the model's time.
            width = widest = 1 if keyless else _TIMED_AT_ONCE
        lane = self._lanes[model] = Lane(width, self._timeout, widest=widest, first_alone=_may_overbill(endpoint))
        if problem := self._stop_for(endpoint):
            lane.stop(problem)
        return lane

    def _stop_for(self, endpoint: Endpoint) -> Unanswered | None:
        return self._stopped.get(endpoint) or self._stopped.get(None)

    async def _attempt(self, request: Request, lane: Lane, keep: Callable[[Sample], None]) -> Sample:
        model, reserved = request.model, self._prices.worst_case(request)
        await self._budget.reserve(reserved)
        billed = NOTHING
        try:
            lane.refuse_if_stopped()
            billed = reserved  # Until the server says otherwise: it may bill a call that is cut off or cancelled.
            sample = self._redactor.data(await self._transports[model.endpoint].send(request))
            keep(sample)
            usd = self._prices.cost(model, sample)
            if sample.usage:
                billed = Amount(sample.usage.tokens, usd)
        except AttemptFailed as failure:
            if not failure.billed:
                billed = NOTHING
            raise
        finally:
            self._budget.settle(reserved, billed)
            lane.attempt_ended()
            self.uncounted += billed is reserved
            if billed.tokens:
                self._log.add(model.id, billed)
        if not billed.within(reserved if self._budget.limit.usd is not None else Amount(reserved.tokens, None)):
            raise _overbilled(request, sample, reserved, billed)
        return replace(sample, usd=usd)

    def _give_up(self, model: Model, failure: AttemptFailed, began: float) -> Unanswered:
        problem, lane = self._problem(failure), self._lanes[model]
        if failure.stops == "provider":
            self.stop(problem, model.endpoint)
        elif failure.stops == "model":
            lane.stop(problem)
        else:
            lane.gave_up(problem, began)
            return problem
        lane.refuse_if_stopped()  # Calls that were in flight together all get the first one's message.
        return problem

    def _problem(self, failure: AttemptFailed) -> Unanswered:
        message = " ".join(self._redactor.text(failure.message).split())
        return Unanswered(failure.cause, shorten(message, _LONGEST_MESSAGE))


def _may_overbill(endpoint: Endpoint) -> bool:
    """A compatible server may add a prompt or read another field as the cap, and only its answer shows that."""
    compatible = endpoint.client in ("openai", "anthropic") and (not endpoint.built_in or endpoint.api == "chat")
    return compatible and bool(endpoint.secret_variables)


def _overbilled(request: Request, sample: Sample, reserved: Amount, billed: Amount) -> AttemptFailed:
    provider = request.model.endpoint.name
    sizes = f"{billed.tokens:,} tokens for a call that reserved {reserved.tokens:,}"
    if billed.tokens <= reserved.tokens:
        sizes = f"${billed.usd or 0:.6f} for a call that reserved ${reserved.usd or 0:.6f}"
        step = "set its real rates under `prices`"
    elif sample.usage and sample.usage.output_tokens > request.max_output_tokens:
        step = f"it went past the output cap, so check `providers.{provider}.cap_field`"
    else:
        step = f"it adds input of its own, so raise `providers.{provider}.token_margin`"
    return stop_provider(f"{provider} billed more than was reserved ({sizes}) and was stopped; {step} in promptci.yaml")
