"""Use the providers' prompt caches: one call writes a shared prefix, and the others wait for it and then read it."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from promptci.core.errors import Unanswered
from promptci.core.request import Model, Request
from promptci.core.sample import Sample
from promptci.providers.prefixes import Prefix, marked_body, prefixes

_WARM_SECONDS = 270
"""Anthropic keeps a prefix for five minutes after its last use, and OpenAI at least as long."""
_SIGHTINGS = 4
"""A program's calls are not known beforehand. A prefix that was sent this often will likely come again."""
_MOST_MARKS = 3
_FAILED_WRITES = 3
"""After this many, the other calls stop waiting in line."""

Send = Callable[[Request], Awaitable[Sample]]


class PromptCache:
    """A write costs a quarter more than plain input and a read a tenth of it, so a mark pays from the second call."""

    def __init__(self) -> None:
        self._planned: Counter[bytes] = Counter()
        self._seen: Counter[bytes] = Counter()
        self._failed: Counter[bytes] = Counter()
        self._last_used: dict[bytes, float] = {}
        self._writing: dict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._refusing: set[Model] = set()

    def expect(self, calls: Sequence[Request]) -> None:
        """The calls that the run plans to pay for."""
        self._planned.update(prefix.key for request in calls for prefix in prefixes(request))

    async def send(self, request: Request, send: Send) -> Sample:
        if not (shared := self._shared(request)):
            return await send(request)
        for prefix in shared:
            async with self._writing[prefix.key]:
                if self._failed[prefix.key] >= _FAILED_WRITES or request.model in self._refusing:
                    break
                if time.monotonic() - self._last_used.get(prefix.key, -math.inf) > _WARM_SECONDS:
                    try:
                        return await self._send_marked(request, shared, send)
                    except Unanswered as problem:
                        self._failed[prefix.key] += not problem.skipped
                        raise
        else:
            return await self._send_marked(request, shared, send)
        return await send(request)

    def _shared(self, request: Request) -> list[Prefix]:
        """The longest prefix that other calls share, and each shorter one that still more calls do."""
        if not (found := prefixes(request)):
            return []
        planned, seen = self._planned, self._seen
        seen.update(prefix.key for prefix in found if not prefix.is_whole)
        shared = [prefix for prefix in found if planned[prefix.key] > 1 or seen[prefix.key] >= _SIGHTINGS]
        forks = [one for one, longer in pairwise(shared) if planned[one.key] > planned[longer.key]]
        return forks[: _MOST_MARKS - 1] + shared[-1:]

    async def _send_marked(self, request: Request, shared: Sequence[Prefix], send: Send) -> Sample:
        body = marked_body(request, shared)
        try:
            sample = await send(replace(request, body=body) if body else request)
        except Unanswered as problem:
            if problem.cause != "rejected" or not body:
                raise
            # A proxy may not know the marks. If they were the trouble, the request works without them.
            sample = await send(request)
            self._refusing.add(request.model)
        self._last_used.update(dict.fromkeys((prefix.key for prefix in shared), time.monotonic()))
        return sample
