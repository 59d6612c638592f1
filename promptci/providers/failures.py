"""What a failed attempt means: whether to retry, whether it was billed, and whether to stop calling."""

import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from promptci.core.errors import Cause
from promptci.core.request import Endpoint, Request
from promptci.providers.endpoints import is_providers_own
from promptci.providers.protocols import PROTOCOLS

LONGEST_WAIT = 60.0
"""The longest `Retry-After` that is waited for, in seconds."""

Retry = Literal["rate_limit", "overload", "fault", "timeout"]

_NO_MONEY = re.compile(
    r"insufficient_quota|credit[ _]balance|spend_limit_(reached|exceeded)|usage_limit_exceeded|API usage limits"
    r"|billing_hard_limit|billing_not_active|Budget limit exceeded|Key limit exceeded"
)
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID|invalid_api_key|Incorrect API key")
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|DeploymentNotFound|invalid model|not a valid model"
    r"|model identifier is invalid",
    re.IGNORECASE,
)
_AFTER_THE_MODEL_RAN = re.compile(r"output limit was reached|content_policy_violation|guardrail|response blocked", re.I)
_ONE_PROMPT = re.compile(r"flagged|Request blocked|content_policy_violation|weight_exceeds_budget")
"""OpenRouter answers 402 and 403 for a single prompt that is too large, or that a guard has caught."""
_BUSY = re.compile(r"overload|capacity|high demand|busy|loading|no (available|healthy)", re.IGNORECASE)
_STATUS_OF = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529, "insufficient_quota": 429}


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


def proxy_refusal(request: Request, said: str) -> AttemptFailed:
    step = "check HTTPS_PROXY or HTTP_PROXY, with its user and password, and NO_PROXY"
    return stop_provider(f"a proxy refused the connection to {request.model.endpoint.name}; {step} ({said})")


def failure_in_success(request: Request, body: str, headers: Mapping[str, str]) -> AttemptFailed | None:
    """A server that sends its 200 early, as OpenRouter does, puts a later error's status in the body."""
    reply = _decoded(body)
    if not isinstance(reply, dict) or not isinstance(error := reply.get("error"), dict):
        return None
    for name in (str(error.get("code")), str(error.get("type"))):
        if status := int(name) if re.fullmatch("[45][0-9][0-9]", name) else _STATUS_OF.get(name):
            failure = status_failure(request, status, body, headers)
            failure.billed |= any(reply.get(part) for part in ("usage", "choices", "output", "content"))
            return failure
    return None


def status_failure(request: Request, status: int, body: str, headers: Mapping[str, str]) -> AttemptFailed:
    """Classifies an HTTP error. The server's text comes last, so that shortening a message keeps our advice."""
    model, provider = request.model, request.model.endpoint.name
    said = f"HTTP {status}: {_explanation(body)}".removesuffix(": ")
    rejected = AttemptFailed(
        "rejected", f"{provider} rejected the request ({said})", billed=bool(_AFTER_THE_MODEL_RAN.search(body))
    )
    if status == 407:
        return proxy_refusal(request, said)
    if status == 402 and "in_flight_budget" in body and "weight_exceeds_budget" not in body:
        # OpenRouter holds credit for the calls in flight, and frees it as they end.
        wait = _retry_after(headers)
        message = f"{provider} has too little credit for this many calls at once ({said})"
        return AttemptFailed("transient", message, retry="rate_limit", retry_after=wait and min(wait, LONGEST_WAIT))
    if status in (402, 403) and _ONE_PROMPT.search(body) and _error(body) is not None:
        return rejected
    if status == 402 or (status in (400, 403, 429) and _NO_MONEY.search(body)):
        return stop_provider(f"{provider} is out of credit or over its spend limit; check its billing ({said})")
    if status == 401 or (status == 400 and _BAD_KEY.search(body)):
        return stop_provider(f"{provider} refused the key; check {_key_name(model.endpoint)} ({said})")
    if status == 400 and "on-demand throughput" in body:
        step = f"name its inference profile, such as `{provider}/global.{model.name}`"
        return AttemptFailed("model_gone", f"Bedrock does not take the id {model.name}; {step} ({said})", stops="model")
    names_model = status in (404, 410) and model.name in body and _error(body) is not None
    if names_model or (status in (400, 403, 404, 410) and _NO_MODEL.search(body)):
        message = f"the model {model.id} is unknown or retired; choose another ({said})"
        return AttemptFailed("model_gone", message, stops="model")
    if status in (404, 405, 501) or 300 <= status < 400:
        return _no_route(request, said)
    if status == 403:
        message = f"{provider} denied access to {model.id}; check what {_key_name(model.endpoint)} may use ({said})"
        return AttemptFailed("provider_stopped", message, stops="model")
    if (status in (408, 409, 429) or status >= 500) and "Request too large" not in body:
        failure = _transient_failure(request, status, said, headers)
        failure.billed = _may_be_billed(request.model.endpoint, status, body, headers)
        return failure
    return rejected


def _may_be_billed(endpoint: Endpoint, status: int, body: str, headers: Mapping[str, str]) -> bool:
    """A provider does not bill its own errors, but a gateway can fail after the model has run."""
    if status in (409, 429, 529) or (status in (500, 503) and is_providers_own(endpoint)):
        return False
    return not (status == 503 and ("retry-after" in headers or _BUSY.search(body)))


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


def _decoded(body: str) -> Any:
    try:
        return msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return None


def _error(body: str) -> Any:
    """The error in a JSON body. None if the body is not JSON, such as a proxy's HTML page."""
    reply = _decoded(body)
    return reply.get("error", reply) if isinstance(reply, dict) else reply


def _explanation(body: str) -> str:
    error = _error(body)
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else body
