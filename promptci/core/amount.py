"""Amounts of spending, and the protocol of whoever keeps the account."""

from typing import Annotated, Protocol

from msgspec import Meta, Struct

DEFAULT_BUDGET_TOKENS = 500_000
MAX_AMOUNT = 10**12
"""The most that a budget, a price or one call's tokens may be. Sums of such numbers still fit the types below."""

# Stored numbers are bounded as they are read, so that no arithmetic on them can overflow.
Whole = Annotated[int, Meta(ge=0, le=10**18)]
Real = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Amount(Struct, frozen=True, gc=False):
    """Tokens and dollars. As a cost, `usd=None` is an unknown price; as a limit, it is no limit."""

    tokens: Whole = 0
    usd: Real | None = 0.0

    def __add__(self, other: "Amount") -> "Amount":
        usd = None if self.usd is None or other.usd is None else self.usd + other.usd
        return Amount(self.tokens + other.tokens, usd)

    def __sub__(self, other: "Amount") -> "Amount":
        usd = None if self.usd is None or other.usd is None else self.usd - other.usd
        return Amount(self.tokens - other.tokens, usd)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(round(self.tokens * factor), None if self.usd is None else self.usd * factor)

    def left_after(self, used: "Amount") -> "Amount":
        """What remains of this limit, never below nothing."""
        usd = None if self.usd is None else max(self.usd - (used.usd or 0.0), 0.0)
        return Amount(max(self.tokens - used.tokens, 0), usd)

    def within(self, limit: "Amount") -> bool:
        """An unknown price never fits under a dollar limit."""
        return self.tokens <= limit.tokens and (limit.usd is None or (self.usd is not None and self.usd <= limit.usd))


class Ledger(Protocol):
    """An account that outlives the run, such as a pull request's. Its methods may block."""

    def left(self) -> Amount:
        """The most that this run could lease, as last read. It charges nothing and does not block."""

    def lease(self, wanted: Amount) -> Amount:
        """Durably charge this run `wanted` in all, or as much of it as is left, and return that.

        A later call replaces the earlier one. `usd` is None when there is no dollar budget.
        Raises `Unanswered` if the lease could not be written.
        """

    def settle(self, spent: Amount) -> None:
        """Replace this run's lease with what it really spent.

        Called once, and only if `lease` was. After a cancellation, that call may still be running.
        """
