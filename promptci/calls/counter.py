"""Tighter bounds for long prompts, and the only bound for a PDF, from the provider's own count."""

import asyncio
import math
from bisect import bisect
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import accumulate

from msgspec.structs import replace

from promptci.core.errors import Unanswered
from promptci.core.request import Model, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import Body, encode_body, text_bound
from promptci.providers.counting import counting_call
from promptci.providers.protocols import ALL_FIELDS
from promptci.support.digest import digest_bytes

LONG_PROMPT = 2_500
"""The bound on its text above which a request is counted. Below it, a count would save too little."""
_MARGIN = 1.1
"""Anthropic calls its count an estimate."""
_AT_ONCE = 32
_FAILURES_IF_ABSENT = 3
_PDF_PAUSES = (0.5, 2.0)
_REMEMBERED = 16
_BUDGETS_AHEAD = 12
"""An offline bound is about four times the bill, and a short budget may go to the heads alone."""
_TEXT_FIELDS = ALL_FIELDS.instructions + ALL_FIELDS.turns

Post = Callable[[Model, str, Body], Awaitable[int]]
"""Asks for one count. Raises `Unanswered`."""
Count = asyncio.Task[int | Unanswered]


class TokenCounter:
    """Cases mostly differ in a few words. So one is counted, and the others add a token for each byte that differs."""

    def __init__(self, post: Post, bounds: dict[str, int]) -> None:
        """`bounds` is filled with each counted request's input bound, by its digest."""
        self._post = post
        self._bounds = bounds
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._counts: dict[str, tuple[Count, int]] = {}
        """For each request, the count that it rests on, and the tokens that it may have beyond that."""
        self._recent: dict[str, deque[tuple[str, Count]]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._failures: Counter[Model] = Counter()
        self._wrong: set[Model] = set()
        self._bounded: dict[Model, list[str]] = defaultdict(list)

    async def tighten(self, request: Request) -> Request:
        """The request to send. If no count can be had, its offline bound stays. A PDF then raises `Unanswered`."""
        model = request.model
        if request.digest not in self._counts:
            is_long = request.max_input_tokens - request.media_tokens > LONG_PROMPT and self._usable(model)
            if not (is_long or request.has_pdf) or not (call := counting_call(request)):
                return request
            self._counts[request.digest] = self._start(request, call)
        count, beyond = self._counts[request.digest]
        tokens = await asyncio.shield(count)
        if model in self._wrong:
            tokens = Unanswered("rejected", f"{model.id} has billed more than it counted")
        if isinstance(tokens, Unanswered):
            if request.has_pdf:
                raise Unanswered(tokens.cause, f"a PDF has to be counted before it is sent, but {tokens.message}")
            return request
        bound = math.ceil(tokens * _MARGIN) + beyond + model.endpoint.token_margin
        if request.has_pdf:
            request = replace(request, max_input_tokens=bound)
        self._bounds[request.digest] = min(bound, request.max_input_tokens)
        self._bounded[model].append(request.digest)
        return request

    async def count_ahead(self, requests: Sequence[Request], budget_tokens: int) -> None:
        """So that cases are admitted by their counts. It leaves out those that are far beyond the budget's reach."""

        async def count(request: Request) -> None:
            with suppress(Unanswered):  # Its case will report that.
                await self.tighten(request)

        totals = list(accumulate(request.max_input_tokens for request in requests))
        await asyncio.gather(*map(count, requests[: bisect(totals, budget_tokens * _BUDGETS_AHEAD) + 1]))

    def check(self, request: Request, sample: Sample) -> None:
        """A proxy may count with another tokenizer, or add a prompt after counting. Then its counts are dropped."""
        if sample.usage and sample.usage.input_tokens > self._bounds.get(request.digest, math.inf):
            self._wrong.add(request.model)
            for digest in self._bounded.pop(request.model, ()):
                self._bounds.pop(digest, None)

    async def close(self) -> None:
        counts = {count for count, _ in self._counts.values()}
        for count in counts:
            count.cancel()
        await asyncio.gather(*counts, return_exceptions=True)

    def _usable(self, model: Model) -> bool:
        return self._failures[model] < _FAILURES_IF_ABSENT and model not in self._wrong

    def _start(self, request: Request, call: tuple[str, Body]) -> tuple[Count, int]:
        if request.media_tokens:  # A few bytes of an image can stand for many tokens.
            return asyncio.create_task(self._count(request, call)), 0
        body = request.body
        text = encode_body([body.get(name) for name in _TEXT_FIELDS]).decode()
        settings = {name: value for name, value in body.items() if name not in _TEXT_FIELDS}
        recent = self._recent[digest_bytes(encode_body((request.model.id, request.api, settings)))]
        for other, count in recent:
            if (changed := _small_change(other, text)) is not None:
                return count, text_bound(changed.encode())
        count = asyncio.create_task(self._count(request, call))
        recent.appendleft((text, count))
        return count, 0

    async def _count(self, request: Request, call: tuple[str, Body]) -> int | Unanswered:
        model, pauses = request.model, list(_PDF_PAUSES if request.has_pdf else ())
        async with self._slots:
            if not (request.has_pdf or self._usable(model)):
                return Unanswered("transient", "the server does not count")
            while True:
                try:
                    tokens = await self._post(model, *call)
                except Unanswered as problem:
                    if problem.cause != "transient" or not pauses:
                        self._failures[model] += 1
                        return problem
                    await asyncio.sleep(pauses.pop(0))
                else:
                    self._failures[model] = 0
                    return tokens


def _small_change(old: str, new: str) -> str | None:
    """What is left of `new` without the start and the end that it shares with `old`. None if they differ much."""
    shortest, longest = sorted((len(old), len(new)))
    small = max(512, longest // 16)
    if longest - shortest > small:
        return None
    start = bisect(range(shortest), False, key=lambda last: not new.startswith(old[: last + 1]))
    end = bisect(range(shortest - start), False, key=lambda last: not new.endswith(old[-last - 1 :]))
    return new[start : len(new) - end] if longest - start - end <= small else None
