"""Send one program run's model calls through the cache and the budget, and add them up to one sample."""

import asyncio
import time
from collections import Counter

from msgspec.structs import replace

from promptci.core.case import REPEAT, Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Model, Request
from promptci.core.sample import Sample, Usage, total_usd
from promptci.core.trace import ModelCall
from promptci.providers.bounds import Body
from promptci.providers.lifecycle import listed
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.base import WireProtocol
from promptci.providers.requests import make_request
from promptci.support.digest import digest
from promptci.support.problems import Invalid
from promptci.targets.transcript import transcript
from promptci.workspace.workspace import Workspace

Headers = tuple[tuple[str, str], ...]

_LONGEST_TEXT = 50_000
_STREAM_FIELDS = ("stream", "stream_options")


class Meter:
    def __init__(self, calls: Calls, index: int, output_cap: int, workspace: Workspace) -> None:
        self._calls = calls
        self._index = index
        self._output_cap = output_cap
        self._workspace = workspace
        self._repeats: Counter[str] = Counter()
        self._answered: dict[int, tuple[Request, Sample]] = {}
        self._asked = self._waiting = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._own_time, self._idle_since = 0.0, time.monotonic()
        self.fault: Unanswered | None = None
        """The first call that failed. The run then has no answer, even if the program catches the error."""
        self.faulted: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def start_clock(self) -> None:
        self._idle_since = time.monotonic()

    @property
    def own_time(self) -> float:
        """Seconds that the program has run, less those in which it waited for a model."""
        return self._own_time + (0 if self._waiting else time.monotonic() - self._idle_since)

    @property
    def answered(self) -> bool:
        return bool(self._answered)

    def refuse(self, fault: Unanswered) -> Unanswered:
        if self.fault is None:
            self.fault = fault
            self.faulted.set_result(None)
        return fault

    async def call(self, protocol: WireProtocol, body: Body, headers: Headers) -> Body:
        """The provider's whole reply. Raises `Unanswered`."""
        if self.fault:  # This run can no longer give an answer, so more calls would waste money.
            raise Unanswered(self.fault.cause, self.fault.message)
        try:
            request = self._request(protocol, body, headers)
        except Invalid as fault:
            raise self.refuse(Unanswered("rejected", f"the program's request was refused: {fault}")) from None
        position, repeat = self._asked, self._repeats[request.digest]
        self._asked += 1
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
        return sample.reply or {}

    async def settled(self) -> None:
        """Waits for the calls still under way: one that the program abandoned is still billed, so it counts."""
        await self._idle.wait()

    def _request(self, protocol: WireProtocol, body: Body, headers: Headers) -> Request:
        name = body.get("model")
        if not isinstance(name, str) or not name:
            raise Invalid("it names no model", "set `model`")
        endpoint = protocol.upstream(self._workspace.endpoints)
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
        samples = [sample for _, sample in calls]
        usages = [sample.usage for sample in samples if sample.usage]
        endings = [sample.finish for request, sample in calls if PROTOCOLS[request.api].generates]
        return Sample(
            text=text,
            finish=endings[-1] if endings and endings[-1] in ("length", "refusal") else "stop",
            tool_calls=tuple(call for sample in samples for call in sample.tool_calls),
            usage=sum(usages, Usage()) if len(usages) == len(samples) else None,
            usd=total_usd(sample.usd for sample in samples),
            latency=round(sum(sample.latency for sample in samples), 4),
            cached=all(sample.cached for sample in samples),
            exchanges=tuple(self._traced(request, sample) for request, sample in calls),
        )

    def _traced(self, request: Request, sample: Sample) -> ModelCall:
        turns = PROTOCOLS[request.api].new_turns(request.body)
        return ModelCall(
            model=request.model.id,
            request=self._shown(transcript(request)),
            answer=sample.text,
            served_model=sample.served_model,
            tool_calls=sample.tool_calls,
            turns=tuple(replace(turn, text=self._shown(turn.text)) for turn in turns),
        )

    def _shown(self, text: str) -> str:
        text = self._workspace.redactor.text(text)
        if len(text) <= _LONGEST_TEXT:
            return text
        start, cut, end = text[: _LONGEST_TEXT // 2], text[_LONGEST_TEXT // 2 :], text[-_LONGEST_TEXT // 2 :]
        return f"{start}\n[{len(text) - _LONGEST_TEXT:,} characters left out, digest {digest(cut)[:8]}]\n{end}"
