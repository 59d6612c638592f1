"""A pull request's budget, kept in its comment: a run leases before it spends, and settles afterwards."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress

from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.github.client import GitHubError
from promptci.github.comment import PullComment
from promptci.github.state import Charge, State
from promptci.support.problems import Invalid

_SECONDS_TO_SETTLE = 1.5


class PullLedger:
    """One run's account. Call `open` first."""

    def __init__(self, comment: PullComment, limit: Amount, lease_id: str | None = None) -> None:
        self.comment, self.limit = comment, limit
        # Random, because the jobs of a matrix and the steps of a job share their run's id.
        self.lease_id = lease_id or secrets.token_hex(6)
        self.plan: Callable[[], str] | None = None
        """The text to show with the first lease."""
        self.exists = False
        """Whether the comment was there when the ledger was opened."""
        self.failure: GitHubError | Invalid | None = None
        """Why the ledger could not be read or a lease written. No more leases are tried."""
        self.refused = False
        """Whether a lease was refused for that reason."""
        self._granted = Charge()
        self._asked: Charge | None = None
        self._settled: Charge | None = None
        # A cancelled run settles while a lease may still be on its way.
        self._lock = threading.Lock()

    def open(self) -> None:
        try:
            self.exists = self.comment.read()
        except (GitHubError, Invalid) as error:
            self.failure = error

    @property
    def used(self) -> Amount:
        """A dollar budget counts from when it was set, so it goes by the dollars that are known."""
        total = self._with_own_charge(self.comment.state).total()
        return Amount(total.tokens, total.usd if total.priced or self.limit.usd is not None else None)

    def left(self) -> Amount:
        return self._left_in(self.comment.state)

    def lease(self, wanted: Amount) -> Amount:
        def take(state: State) -> State:
            self._asked = self._grant(wanted, self._left_in(state))
            return self._with_own_charge(state)

        with self._lock:
            if self.failure is None:
                try:
                    self.comment.update(take, self.plan() if self.plan else None, create=True)
                    self._granted, self.plan = self._asked or self._granted, None
                    return Amount(self._granted.tokens, None if self.limit.usd is None else self._granted.usd)
                except (GitHubError, Invalid) as error:
                    self.failure = error
            self.refused = True
        raise Unanswered("transient", f"not called, because the budget could not be recorded: {self.failure}")

    def settle(self, spent: Amount) -> None:
        """A slow GitHub must not hold up the reports. Until this is written the lease stands, and `publish` retries."""

        def write() -> None:
            with self._lock, suppress(GitHubError, Invalid):
                self.comment.update(self._with_own_charge, create=False)

        self._settled = Charge(spent.tokens, spent.usd or 0.0, spent.usd is not None)
        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        writer.join(_SECONDS_TO_SETTLE)

    def publish(self, report: str, *, create: bool) -> None:
        """Without `create`, only a comment that exists is updated. Raises `GitHubError` and `Invalid`."""
        with self._lock:
            self.comment.update(self._with_own_charge, report, create=create)

    def _left_in(self, state: State) -> Amount:
        others = state.total(apart_from=self.lease_id)
        return self.limit.left_after(Amount(others.tokens, others.usd))

    def _grant(self, wanted: Amount, left: Amount) -> Charge:
        """Never less than before, since that may be spent already."""
        tokens = max(min(wanted.tokens, left.tokens), self._granted.tokens)
        if left.usd is None:
            return Charge(tokens, priced=not tokens)
        return Charge(tokens, max(left.usd if wanted.usd is None else min(wanted.usd, left.usd), self._granted.usd))

    def _with_own_charge(self, state: State) -> State:
        charge = self._settled or self._asked
        if charge is None or (charge == Charge() and self.lease_id not in state.charges):
            return state
        return state.with_charge(self.lease_id, charge)
