"""A pull request's budget, kept in its comment: a run leases before it spends, and settles afterwards."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress

from promptci.errors import Invalid, Unanswered
from promptci.github.client import GitHubError
from promptci.github.comment import PullComment
from promptci.github.state import Charge, State
from promptci.ledger import Amount

Report = Callable[[Amount], str]
"""The comment's text, given what the pull request has used in all."""


def new_lease_id() -> str:
    """Random, because the jobs of a matrix and the steps of a job share their run's id."""
    return secrets.token_hex(6)


class PullLedger:
    """One run's account. `plan` is shown with the first lease, and the final report through `publish`."""

    def __init__(self, comment: PullComment, limit: Amount, lease_id: str) -> None:
        self.comment, self.limit, self.lease_id = comment, limit, lease_id
        self.plan: Report | None = None
        self.failure: GitHubError | Invalid | None = None
        """Why a lease could not be written. No more are tried."""
        self._granted = Charge()
        self._charge: Charge | None = None
        # A cancelled run settles while a lease may still be on its way.
        self._lock = threading.Lock()

    @property
    def used(self) -> Amount:
        return self._as_amount(self._with_own_charge(self.comment.state).total())

    def lease(self, wanted: Amount) -> Amount:
        def take(state: State) -> State:
            self._charge = self._grant(wanted, state.total(apart_from=self.lease_id))
            return self._with_own_charge(state)

        def show_plan(state: State) -> str | None:
            return self.plan(self._as_amount(state.total(apart_from=self.lease_id))) if self.plan else None

        with self._lock:
            if self.failure is None:
                try:
                    self.comment.update(take, show_plan)
                    self._granted, self.plan = self._charge or self._granted, None
                    return Amount(self._granted.tokens, None if self.limit.usd is None else self._granted.usd)
                except (GitHubError, Invalid) as error:
                    self.failure, self._charge = error, self._granted
        raise Unanswered("transient", f"not called, because the budget could not be recorded: {self.failure}")

    def settle(self, spent: Amount) -> None:
        """If this fails the lease stands, which is never too little, and `publish` tries again."""
        with self._lock:
            self._charge = Charge(spent.tokens, spent.usd or 0.0, spent.usd is not None)
            with suppress(GitHubError, Invalid):
                self.comment.update(self._with_own_charge, lambda state: None, create=False)

    def publish(self, report: Report, *, create: bool) -> None:
        """Without `create`, only a comment that exists is updated, unless this run has spending to record."""
        with self._lock:
            self.comment.update(
                self._with_own_charge,
                lambda state: report(self._as_amount(state.total())),
                create=create or bool(self._charge and self._charge.tokens),
            )

    def _grant(self, wanted: Amount, others: Charge) -> Charge:
        """Never less than before, since that may be spent already."""
        tokens = max(min(wanted.tokens, self.limit.tokens - others.tokens), self._granted.tokens)
        if self.limit.usd is None:
            return Charge(tokens, priced=not tokens)
        left = self.limit.usd - others.usd
        return Charge(tokens, max(left if wanted.usd is None else min(wanted.usd, left), self._granted.usd))

    def _with_own_charge(self, state: State) -> State:
        if self._charge is None or (self._charge == Charge() and self.lease_id not in state.charges):
            return state
        return state.with_charge(self.lease_id, self._charge)

    def _as_amount(self, charge: Charge) -> Amount:
        """A dollar budget counts from when it was set, so it goes by the dollars that are known."""
        return Amount(charge.tokens, charge.usd if charge.priced or self.limit.usd is not None else None)
