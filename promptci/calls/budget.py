"""A ceiling on spending: every attempt reserves its worst case before it is sent."""

import asyncio

from promptci.calls.lease import RunLease, counted_under, larger, smaller
from promptci.core.amount import Amount, Ledger
from promptci.core.errors import Unanswered

NOTHING = Amount()


class Budget:
    """An attempt that does not fit yet waits for others to settle. Those wait for nothing, so there is no deadlock.

    This alone keeps the ceiling. `Admission` decides which cases the money goes to, and `RunLease` draws it from a
    ledger. Apart from `limit` and `spent`, amounts have 0 dollars unless there is a dollar limit.
    """

    def __init__(self, limit: Amount, ledger: Ledger | None = None) -> None:
        self.limit = limit
        self.outlives_run = ledger is not None
        self.spent = NOTHING
        self.used = NOTHING
        """The part of `spent` that counts against the limit."""
        self.largest_attempt = NOTHING
        self.expected = NOTHING
        """What the cases in progress may cost, so that one lease can cover them all. `Admission` sets it."""
        self.cached_only = False
        """While `Admission` has this set, every reservation is refused."""
        self._reserved, self._attempts = NOTHING, 0
        self._billed_worst_cases = 0
        """The tokens that were reserved for all the attempts that were then billed."""
        self._waiting: list[asyncio.Future[None]] = []
        self._lease = RunLease(limit, ledger, on_change=self._wake)

    @property
    def ceiling(self) -> Amount:
        """The most that this run can spend: its limit, or less if the ledger has less left."""
        return self._lease.ceiling

    @property
    def share_billed(self) -> float:
        """How much of their worst case attempts have really used so far, from 0 to 1."""
        return self.spent.tokens / self._billed_worst_cases if self._billed_worst_cases else 0

    def affords(self, amount: Amount) -> bool:
        """Whether this much more would stay under the ceiling, leaving aside the attempts in flight."""
        return (self.used + amount).within(self._lease.ceiling)

    def keep_to(self, share: float) -> None:
        """From now on, spend no more than this share of what is left."""
        left = self.ceiling.left_after(self.used)
        allowed = Amount(int(left.tokens * share), (left.usd or 0.0) * share)
        self._lease.ceiling = smaller(self.ceiling, self.used + allowed)

    async def reserve(self, worst_case: Amount, headroom: Amount = NOTHING) -> None:
        """Raises `Unanswered` once it is clear that the attempt will never fit. Otherwise `settle` must follow.

        `headroom` is held too, in case the server adds to the request. If it does not fit, the attempt goes alone.
        """
        if worst_case.usd is None and self.limit.usd is not None:
            message = "a dollar budget cannot be kept for a model with no known price; add `prices` to promptci.yaml"
            raise Unanswered("budget", message)
        worst_case = counted_under(self.limit, worst_case)
        if not worst_case.within(self.largest_attempt):
            self.largest_attempt = larger(self.largest_attempt, worst_case)
        held = worst_case + counted_under(self.limit, headroom)
        while self.cached_only or not self._is_granted(held if self._attempts else worst_case):
            if self.cached_only or not self.affords(worst_case):
                raise self._refusal()
            self._lease.extend(self.used, held, self.expected, can_wait=self._attempts > 0)
            self._waiting.append(change := asyncio.get_running_loop().create_future())
            await change
        self._reserved += held
        self._attempts += 1

    def settle(self, reserved: Amount, billed: Amount, headroom: Amount = NOTHING) -> None:
        """Replace an attempt's reservation with what it was billed."""
        self._attempts -= 1
        # Dollars are floats. Resetting the sum when nothing is reserved stops rounding errors from adding up.
        self._reserved = self._reserved - counted_under(self.limit, reserved + headroom) if self._attempts else NOTHING
        if billed.tokens:
            self._billed_worst_cases += reserved.tokens
            self.correct(billed)
        else:
            self._wake()

    def correct(self, difference: Amount) -> None:
        """Add to what was spent. It is negative if an attempt turns out to have cost less than it was charged."""
        self.spent += difference
        self.used += counted_under(self.limit, difference)
        self._wake()

    async def close(self) -> None:
        """Tell the ledger, if anything was leased from it, what was really spent."""
        await self._lease.close(self.spent)

    def _is_granted(self, amount: Amount) -> bool:
        return (self.used + self._reserved + amount).within(smaller(self._lease.granted, self.ceiling))

    def _refusal(self) -> Exception:
        if problem := self._lease.problem:
            return problem.with_traceback(None)
        return Unanswered("budget", "the budget is spent: too little is left for this case at its worst")

    def _wake(self) -> None:
        while self._waiting:
            if not (change := self._waiting.pop(0)).done():
                change.set_result(None)
