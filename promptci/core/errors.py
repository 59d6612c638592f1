"""Why a call or a check gave no result. Bad input is a `Problem`, in `support/problems.py`."""

from typing import Literal

Cause = Literal[
    "transient",  # a timeout, an outage or an unreadable reply: another run may do better
    "rejected",  # this request or check can never work as written
    "model_gone",  # the model is unknown or retired
    "provider_stopped",  # a bad key, no credit, or billing beyond a reservation
    "budget",
    "cancelled",
    "no_key",
    "not_cached",
]


class Unanswered(Exception):
    """No usable answer or grade. It is never a pass and never a regression."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.message = message

    @property
    def lasting(self) -> bool:
        """Whether another run would meet the same error."""
        return self.cause in ("rejected", "model_gone")

    @property
    def skipped(self) -> bool:
        """Whether the call was never tried, as opposed to tried and failed."""
        return self.cause in ("budget", "cancelled", "no_key", "not_cached")
