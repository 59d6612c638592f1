"""What promptci stores in its pull request comment between runs, hidden in the comment's first line.

Only the first line counts, so nothing that a report quotes further down can pose as state.
"""

import base64
import re
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from promptci.core.amount import Whole
from promptci.support.formats import refuse_newer
from promptci.support.problems import Invalid

STATE_VERSION = 1
LONGEST_STATE_LINE = 4000
_CHARGES_KEPT = 30


class Charge(Struct, frozen=True, array_like=True):
    """What one run spent. While the run is under way, it is the amount that the run has leased."""

    tokens: Whole = 0
    usd: Annotated[float, Meta(ge=0, le=1e30)] = 0.0
    priced: bool = True
    """False if `usd` leaves out calls to a model with no known price."""

    def __add__(self, other: "Charge") -> "Charge":
        return Charge(self.tokens + other.tokens, self.usd + other.usd, self.priced and other.priced)


class State(Struct, frozen=True):
    shown_run: int = 0
    """The workflow run whose report the comment shows."""
    earlier: Charge = Charge()
    """The sum of the charges that are no longer listed."""
    charges: dict[str, Charge] = {}
    """By lease id, oldest first."""

    def total(self, apart_from: str | None = None) -> Charge:
        return sum((charge for lease, charge in self.charges.items() if lease != apart_from), self.earlier)

    def with_charge(self, lease: str, charge: Charge) -> "State":
        """A run that settles after its lease was summed into `earlier` counts twice, which errs on the safe side."""
        charges = list((self.charges | {lease: charge}).items())
        old, kept = charges[:-_CHARGES_KEPT], charges[-_CHARGES_KEPT:]
        return replace(self, earlier=sum((charge for _, charge in old), self.earlier), charges=dict(kept))


def merge_states(states: Iterable[State]) -> State:
    """Runs that start together may each post a comment. If they disagree on a lease, the larger figure wins."""
    merged, *others = states
    for other in others:
        for lease, charge in other.charges.items():
            merged = merged.with_charge(lease, max(merged.charges.get(lease, charge), charge, key=astuple))
        earlier = max(merged.earlier, other.earlier, key=astuple)
        merged = replace(merged, earlier=earlier, shown_run=max(merged.shown_run, other.shown_run))
    return merged


def marker(key: str) -> str:
    """How the comment for that `comment-key` starts."""
    return f"<!-- promptci:{quote(key, safe='').replace('-', '%2D')} "


def write_body(key: str, state: State, report: str) -> str:
    return f"{marker(key)}v{STATE_VERSION} {base64.b64encode(msgspec.json.encode(state)).decode()} -->\n\n{report}"


def read_body(key: str, body: str) -> tuple[State, str]:
    """The state and the report of a comment that starts with the marker."""
    match = re.match(r"v(\d{1,9}) (.*?) -->\s*", body.removeprefix(marker(key)))
    if match:
        hint = "use the same version of the action again, or give this one another `comment-key`"
        refuse_newer("the pull request's comment", int(match[1]), STATE_VERSION, hint)
    try:
        state = msgspec.json.decode(base64.b64decode(match[2] if match else "", validate=True), type=State)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Invalid(
            "the ledger in promptci's comment was edited, so what this pull request has spent is unknown",
            "restore the comment's first line from its edit history, or delete the comment to start a new budget",
        ) from None
    assert match
    return state, match.string[match.end() :]
