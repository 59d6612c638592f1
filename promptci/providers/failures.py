"""What a failed attempt means: whether to retry, whether it was billed, and whether to stop calling."""

import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from promptci.core.errors import Cause
from promptci.core.request import Endpoint, Request
from promptci.providers.protocols import PROTOCOLS

LONGEST_WAIT = 60.0
"""The longest `Retry-After` that is waited for, in seconds."""

Retry = Literal["rate_limit", "overload", "fault", "timeout"]

_NO_MONEY = re.compile(
    r"insufficient_quota|credit[ _]balance|spend_limit_(reached|exceeded)|usage_limit_exceeded|API usage limits"
    r"|billing_hard_limit|billing_not_active"
)
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID|invalid_api_key|Incorrect API key")
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|DeploymentNotFound|invalid model|not a valid model"
    r"|model identifier is invalid",
    re.IGNORECASE,
)
_CAP_REACHED = re.compile(r"output limit was reached")


class AttemptFailed(Exception):
    """Its message may be long and may hold secrets: redact and shorten it before showing it."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        billed: bool = False,
        retry: Retry | None = None,
        retry_after: float | None = None,
        stops: Literal["model", "provider"] | None = None,
    ) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.message = message
        self.billed = billed
        """Whether the provider may have charged for it."""
        self.retry = retry
        """The kind of temporary failure, or None if a retry would not help."""
        self.retry_after = retry_after
        self.stops = stops
        """Set when every later call to this model, or to its whole provider, would fail too."""


def stop_provider(message: str) -> AttemptFailed:
    return AttemptFailed("provider_stopped", message, stops="provider")


def status_failure(request: Request, status: int, body: str, headers: Mapping[str, str]) -> AttemptFailed:
    """Classifies an HTTP error. The server's text comes last, so that shortening a message keeps our advice."""
    model, provider = request.model, request.model.endpoint.name
    said = f"HTTP {status}: {_explanation(body)}".removesuffix(": ")
    if status == 402 or (status in (400, 403, 429) and _NO_MONEY.search(body)):
        return stop_provider(f"{provider} is out of credit or over its spend limit; check its billing ({said})")
    if status == 401 or (status == 400 and _BAD_KEY.search(body)):
        return stop_provider(f"{provider} refused the key; check {_key_name(model.endpoint)} ({said})")
    names_model = status in (404, 410) and model.name in body and _error(body) is not None
    if names_model or (status in (400, 403, 404, 410) and _NO_MODEL.search(body)):
        message = f"the model {model.id} is unknown or retired; choose another ({said})"
        return AttemptFailed("model_gone", message, stops="model")
    if status in (404, 405, 501) or 300 <= status < 400:
        return _no_route(request, said)
    if status == 403 and "flagged" not in body:  # OpenRouter's moderation also answers 403, for one prompt.
        message = f"{provider} denied access to {model.id}; check what {_key_name(model.endpoint)} may use ({said})"
        return AttemptFailed("provider_stopped", message, stops="model")
    if (status in (408, 409, 429) or status >= 500) and "Request too large" not in body:
        return _transient_failure(request, status, said, headers)
    return AttemptFailed(
        "rejected", f"{provider} rejected the request ({said})", billed=bool(_CAP_REACHED.search(body))
    )


def _no_route(request: Request, said: str) -> AttemptFailed:
    provider, protocol = request.model.endpoint.name, PROTOCOLS[request.api]
    step = protocol.missing_route_hint(provider)
    return AttemptFailed(
        "provider_stopped", f"{provider}'s server has no {protocol.title} route; {step} ({said})", stops="model"
    )


def _transient_failure(request: Request, status: int, said: str, headers: Mapping[str, str]) -> AttemptFailed:
    provider, wait = request.model.endpoint.name, _retry_after(headers)
    if wait is not None and wait > LONGEST_WAIT:
        message = f"{provider} asks for a wait of over {LONGEST_WAIT:g} s (Retry-After); run again later ({said})"
        return AttemptFailed("transient", message, stops="model")
    retry: Retry = "rate_limit" if status == 429 else "overload" if status in (503, 529) else "fault"
    trouble = {"rate_limit": "is limiting the rate", "overload": "is overloaded"}.get(retry, "failed")
    told_not_to_retry = headers.get("x-should-retry") == "false"
    message = f"{provider} {trouble} ({said})"
    return AttemptFailed("transient", message, retry=None if told_not_to_retry else retry, retry_after=wait)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        text = headers.get(name, "")
        try:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(text)) else float(text) * unit
        except (ValueError, OverflowError):
            continue
        if not math.isnan(seconds):
            return max(seconds, 0)
    return None


def _key_name(endpoint: Endpoint) -> str:
    return endpoint.key_variable or "its credentials"


def _error(body: str) -> Any:
    """The error in a JSON body. None if the body is not JSON, such as a proxy's HTML page."""
    try:
        reply = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return None
    return reply.get("error", reply) if isinstance(reply, dict) else reply


def _explanation(body: str) -> str:
    error = _error(body)
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else body
