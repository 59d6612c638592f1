"""How fast to send to a server that refuses some calls, worked out from its refusals alone."""

import math

_HEADROOM = 1.5
_SLOWEST_RATE, _FIRST_RATE, _FASTEST_RATE = 1.0, 10.0, 5000.0
"""Attempts a second. The rate is unlimited until the server refuses, and again once it passes the fastest."""
_REFUSALS_IF_SHUT = 6
"""This many in a row, over a second or more, are not chance."""
_GROWTH_AFTER_SHUT = 0.02
_MINUTE = 60.0


class SendRate:
    """Spaces attempts out to 1.5 times the rate that the server accepts, and adjusts that every second.

    The excess reveals when the server starts to accept more. It also means that refusals which have nothing
    to do with the rate slow nothing down, as long as they are at most a third of all attempts.

    Some servers count refused attempts against the limit, so any excess keeps them shut. When a server accepts
    nothing, it is therefore only tried now and then. Once it opens, the rate stays below the one that shut it,
    until it has accepted more than it did the time before.
    """

    def __init__(self, now: float) -> None:
        self.rate = math.inf
        self.shut_at: float | None = None
        self._next = self._second_began = self._opened_at = now
        self._sent = self._refused = self._refused_in_a_row = 0
        self._accepted = self._accepted_before = 0
        """Since the server last opened, and in the spell before that."""
        self._best_second = 0
        self._last_shut_for = 0.0
        self._growth = 1.0

    def refused(self) -> int:
        """Count a refusal. Returns how many this second has had."""
        self._refused += 1
        return self._refused

    def wait(self, now: float) -> float:
        """The seconds to wait before asking again. 0 means that the attempt may go, and counts it."""
        if now - self._second_began >= 1 and self._sent:
            self._adjust(now)
            self._sent = self._refused = 0
        if now < self._next:
            return min(self._next - now, 1)
        if not self._sent:
            self._second_began = now
        self._sent += 1
        # Timers fire late. Letting a turn lie slightly in the past stops that from lowering the rate.
        self._next = max(self._next, now - 0.05) + 1 / self.rate
        return 0

    def _adjust(self, now: float) -> None:
        accepted = max(self._sent - self._refused, 0)
        self._best_second = max(self._best_second, accepted)
        self._accepted += accepted
        self._refused_in_a_row = 0 if accepted else self._refused_in_a_row + self._refused
        if self._refused_in_a_row >= (2 if self._accepted_before else _REFUSALS_IF_SHUT):
            self._stay_away(now)
        elif self.shut_at is not None:
            self._reopen(now, now - self.shut_at, accepted)
        elif self._refused:
            self._scale(min(_HEADROOM * accepted / self._sent, 1 + self._growth), accepted)
            self._growth = min(self._growth, _GROWTH_AFTER_SHUT) if self._accepted_before else 1
        elif self._accepted > self._accepted_before:
            self._scale(1 + self._growth, accepted)
            self._growth = min(self._growth * 1.4, 1)

    def _scale(self, factor: float, accepted: int) -> None:
        if self.rate < _FASTEST_RATE:
            self.rate = max(self.rate * max(factor, 0.5), min(self.rate, _SLOWEST_RATE))
        else:
            self.rate = math.inf if factor >= 1 else max(_HEADROOM * accepted, _FIRST_RATE)

    def _stay_away(self, now: float) -> None:
        """The tries grow further apart. Most limits are by the minute, so one comes just after that."""
        self.shut_at = self._second_began if self.shut_at is None else self.shut_at
        self.rate = _SLOWEST_RATE / 2
        a_minute_on = self._opened_at + _MINUTE + 2
        if now < a_minute_on and self._last_shut_for > _MINUTE * 0.75:
            self._next = a_minute_on
        elif now < a_minute_on:
            self._next = min(now + min((now - self.shut_at) * 0.6, _MINUTE / 4), a_minute_on)
        else:
            self._next = now + min((now - max(self.shut_at, a_minute_on)) * 0.4, _MINUTE / 4)

    def _reopen(self, now: float, shut_for: float, accepted: int) -> None:
        """A server that was shut only briefly limits by the second. Any other's allowance is used within ten."""
        rate = 0.9 * self._best_second if shut_for < 7 else self._accepted / min(now - self._opened_at, 10)
        self.rate, self._best_second, self._last_shut_for = max(rate, _SLOWEST_RATE), 0, shut_for
        self._accepted_before, self._accepted, self._growth = self._accepted, accepted, _GROWTH_AFTER_SHUT
        self.shut_at, self._opened_at, self._next = None, self._second_began, now
