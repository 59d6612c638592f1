"""Send one program run's model calls through the cache and the budget, and add them up to one sample."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from promptci.core.case import REPEAT, Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Model, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import Body
from promptci.providers.lifecycle import listed
from promptci.providers.protocols.base import WireProtocol
from promptci.providers.requests import make_request
from promptci.support.digest import digest
from promptci.support.problems import Invalid
from promptci.targets.exchanges import added_up
from promptci.workspace.workspace import Workspace

Headers = tuple[tuple[str, str], ...]

MeterFor = Callable[[str | None], "Meter"]
"""The meter for a call with this ticket, or with none. Raises `Unanswered`."""

_LEAST_START_SECONDS = 30
_STREAM_FIELDS = ("stream", "stream_options")


class Meter:
    def __init__(
        self,
        calls: Calls,
        index: int,
        output_cap: int,
        workspace: Workspace,
        on_call: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_call = on_call
        self._calls = calls
        self._index = index
        self._output_cap = output_cap
        self._workspace = workspace
        self._repeats: Counter[str] = Counter()
        self._answered: dict[int, tuple[Request, Sample]] = {}
        self._replies: dict[str, tuple[Body, Body]] = {}
        self.asked = self._waiting = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._own_time, self._idle_since = 0.0, time.monotonic()
        self.time_limit = workspace.timeout
        self.fault: Unanswered | None = None
        """The first call that failed. The run then has no answer, even if the program catches the error."""
        self.faulted: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def wait_for(self, *ends: asyncio.Future[Any], starting: bool = False) -> None:
        """Starts the clock, and waits for the first of `ends` or until the program is out of time."""
        self.time_limit = max(self._workspace.timeout, _LEAST_START_SECONDS if starting else 0)
        self._own_time, self._idle_since = 0.0, time.monotonic()
        while not any(end.done() for end in ends) and not self.out_of_time:
            left = max(self.time_limit - self.own_time, 0.05)
            await asyncio.wait(ends, timeout=left, return_when=asyncio.FIRST_COMPLETED)

    @property
    def out_of_time(self) -> bool:
        return self.own_time >= self.time_limit

    @property
    def own_time(self) -> float:
        """Seconds that the program has run, less those in which it waited for a model."""
        return self._own_time + (0 if self._waiting else time.monotonic() - self._idle_since)

    @property
    def answered(self) -> bool:
        return bool(self._answered)

    def refuse(self, fault: Unanswered) -> Unanswered:
        self._on_call()
        if self.fault is None:
            self.fault = fault
            self.faulted.set_result(None)
        return fault

    async def call(self, protocol: WireProtocol, body: Body, headers: Headers) -> Body:
        """The provider's whole reply. Raises `Unanswered`."""
        self._on_call()
        if self.fault:  # This run can no longer give an answer, so more calls would waste money.
            raise Unanswered(self.fault.cause, self.fault.message)
        try:
            request = self._request(protocol, protocol.unfolded(body, self._replies), headers)
        except Invalid as fault:
            raise self.refuse(Unanswered("rejected", f"the program's request was refused: {fault}")) from None
        position, repeat = self.asked, self._repeats[request.digest]
        self.asked += 1
        self._repeats[request.digest] += 1
        self._own_time = self.own_time
        self._waiting += 1
        self._idle.clear()
        try:
            sample = await self._calls.sample(request, self._index + repeat * REPEAT)
        except Unanswered as fault:
            # The program chose the model, not the suite, so the error has to name it.
            is_clear = fault.cause == "no_key" or request.model.id in fault.message
            self.refuse(Unanswered(fault.cause, fault.message if is_clear else f"{request.model.id}: {fault.message}"))
            raise
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._idle_since = time.monotonic()
                self._idle.set()
        self._answered[position] = request, replace(sample, reply=None)
        reply = sample.reply or {}
        if isinstance(reply.get("id"), str):
            self._replies[reply["id"]] = request.body, reply
        return reply

    async def settled(self) -> None:
        """Waits for the calls still under way: one that the program abandoned is still billed, so it counts."""
        await self._idle.wait()

    def _request(self, protocol: WireProtocol, body: Body, headers: Headers) -> Request:
        name = body.get("model")
        if not isinstance(name, str) or not name:
            raise Invalid("it names no model", "set `model`")
        endpoint = protocol.upstream(self._workspace.endpoints, self._workspace.environ)
        for header, value in headers:
            if "$" in value:  # `${NAME}` in an endpoint's header would be filled in from promptci's own environment.
                family = header.partition("-")[0]
                raise Invalid(f"an `{family}-` header holds a `$`", "send a plain version or beta name")
        if headers:
            endpoint = replace(endpoint, headers=tuple((dict(endpoint.headers) | dict(headers)).items()))
        model = Model(name, name, endpoint)
        if self._workspace.require_pinned and (known := listed(model)).kind == "alias":
            pinned = f"`{known.resolves_to}`" if known.resolves_to else "a dated id"
            raise Invalid(f"`{name}` is an alias, and pinned models are required", f"have the program ask for {pinned}")
        # The provider is always asked for a whole reply, so that usage is known even if the program hangs up,
        # and so that a cached answer looks like a fresh one. The gateway plays it back as a stream.
        whole = {field: value for field, value in body.items() if field not in _STREAM_FIELDS}
        request = make_request(model, protocol.name, protocol.capped(model, whole, self._output_cap), keep_reply=True)
        return replace(request, digest=digest(request.digest, headers)) if headers else request

    def sample(self, text: str) -> Sample:
        """With no call, the usage is unknown rather than zero: the program may have bypassed the gateway."""
        calls = [self._answered[position] for position in sorted(self._answered)]
        if not calls:
            return Sample(text=text, latency=round(self.own_time, 4), exchanges=())
        return added_up(text, calls, self._workspace.redactor)
