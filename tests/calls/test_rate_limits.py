"""The rate limiter against servers that limit in different ways, on a clock that skips the waiting."""

import asyncio
import math
import random
import selectors
from collections import deque

import pytest

from promptci.calls import rate_limiter
from promptci.calls.rate_limiter import RateLimiter
from promptci.core.errors import Unanswered
from promptci.providers.failures import AttemptFailed


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(loop):
        class Selector(selectors.SelectSelector):
            def select(self, timeout):
                loop.now += timeout + 1e-6
                return []

        loop.now = 0.0
        super().__init__(Selector())

    def time(self):
        return self.now


def sliding(limit, seconds, counts_refusals):
    counted = deque()

    def accepts(now):
        while counted and counted[0] <= now - seconds:
            counted.popleft()
        accepted = len(counted) < limit
        if accepted or counts_refusals:
            counted.append(now)
        return accepted

    return accepts


def fixed(limit, seconds):
    counts = {}

    def accepts(now):
        window = now // seconds
        counts[window] = counts.get(window, 0) + 1
        return counts[window] <= limit

    return accepts


def bucket(size, rate):
    tokens, filled = size, 0.0

    def accepts(now):
        nonlocal tokens, filled
        tokens, filled = min(size, tokens + (now - filled) * rate), now
        accepted = tokens >= 1
        tokens -= accepted
        return accepted

    return accepts


def simulate(monkeypatch, accepts, cases, latency=1.0, retry_after=None, seed=0):
    """The seconds that all the cases took, and how many were answered."""
    monkeypatch.setattr(rate_limiter, "random", random.Random(seed))

    async def call(limiter, clock):
        async with limiter:
            failures, began = [], 0
            while True:
                await limiter.wait_turn(0)
                began = clock() if not failures else began
                accepted = accepts(clock())
                await asyncio.sleep(latency if accepted else 0.05)
                if accepted:
                    return limiter.answered(latency, bool(failures)) or True
                failures.append(AttemptFailed("transient", "429", retry="rate_limit", retry_after=retry_after))
                if (pause := limiter.pause_after(failures, began)) is None:
                    return limiter.gave_up(Unanswered("transient", "429"), began)
                await limiter.pause(pause)

    async def run():
        limiter, clock = RateLimiter(200, 200, 120), asyncio.get_running_loop().time
        ends = await asyncio.gather(*(call(limiter, clock) for _ in range(cases)), return_exceptions=True)
        return clock(), ends.count(True)

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        return runner.run(run())


def least(cases, limit, seconds):
    return (math.ceil(cases / limit) - 1) * seconds


SERVERS = {
    # Each has its limit, the cases to run, the least seconds that those can take, and the most times that to allow.
    "60 a minute, refusals counted": (lambda: sliding(60, 60, True), 200, least(200, 60, 60), 1.15),
    "the same, for a long run": (lambda: sliding(60, 60, True), 1000, least(1000, 60, 60), 1.15),
    "15 a minute, refusals counted": (lambda: sliding(15, 60, True), 100, least(100, 15, 60), 1.9),
    "500 a minute, refusals counted": (lambda: sliding(500, 60, True), 2000, least(2000, 500, 60), 1.5),
    "20 in ten seconds, refusals counted": (lambda: sliding(20, 10, True), 400, least(400, 20, 10), 1.7),
    "20 a second, refusals counted": (lambda: sliding(20, 1, True), 1000, least(1000, 20, 1), 1.9),
    "60 in any minute": (lambda: sliding(60, 60, False), 200, least(200, 60, 60), 1.1),
    "60 in each minute": (lambda: fixed(60, 60), 200, least(200, 60, 60), 1.1),
    "a bucket of 60 a minute": (lambda: bucket(60, 1), 200, 140, 1.05),
    "a bucket of 10 a minute": (lambda: bucket(10, 1 / 6), 60, 300, 1.05),
    "a bucket of 20 a second": (lambda: bucket(20, 20), 1000, 49, 1.05),
    "20 a second in a bucket of 2": (lambda: bucket(2, 20), 1000, 50, 1.1),
    "20 in any eight seconds": (lambda: sliding(20, 8, False), 400, least(400, 20, 8), 1.2),
    "used up for 40 s by someone else": (lambda: lambda now: now < 0.01 or now > 40, 1000, 44, 1.6),
}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("retry_after", [None, 1])
def test_every_case_is_answered_in_near_the_least_time(monkeypatch, server, retry_after):
    make_limit, cases, seconds, ratio = SERVERS[server]

    took, answered = simulate(monkeypatch, make_limit(), cases, retry_after=retry_after)

    assert (answered, took <= (seconds + 1) * ratio) == (cases, True), took / (seconds + 1)


def test_a_server_that_never_opens_is_given_up_after_two_minutes(monkeypatch):
    took, answered = simulate(monkeypatch, lambda now: False, 1000)

    assert (answered, 120 < took < 140) == (0, True)


@pytest.mark.parametrize("seed", range(5))
def test_refusals_that_do_not_depend_on_the_rate_slow_little(monkeypatch, seed):
    chance = random.Random(seed)

    took, answered = simulate(monkeypatch, lambda now: chance.random() > 0.3, 4000, seed=seed)

    assert (answered, took < 2 * 4000 / 200) == (4000, True)


def test_the_rate_recovers_when_a_limit_lifts(monkeypatch):
    limit = bucket(20, 20)

    took, _ = simulate(monkeypatch, lambda now: now > 30 or limit(now), 4000, latency=0.1)

    assert took < 42
