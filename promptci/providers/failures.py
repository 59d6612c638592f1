"""What a failed attempt means: whether to try again, whether it was billed, and how much to stop."""

from collections.abc import Mapping

from promptci.errors import Cause
from promptci.request import Request


class AttemptFailed(Exception):
    def __init__(self, cause: Cause, message: str, *, billed: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.message = message
        self.billed = billed
        """Whether the provider may have charged for it."""
        self.retry_after = retry_after


def status_failure(request: Request, status: int, body: str, headers: Mapping[str, str]) -> AttemptFailed:
    model = request.model
    said = f"HTTP {status}: {body}"
    if status in (401, 402, 403):
        return AttemptFailed("provider_stopped", f"{model.endpoint.name} refused the key ({said})")
    if status == 404 and model.name in body:
        return AttemptFailed("model_gone", f"the model {model.id} is unknown or retired ({said})")
    if status in (404, 405) and request.api == "responses":
        return AttemptFailed(
            "provider_stopped",
            "this server has no Responses route. To use Chat Completions, put "
            f"`providers: {{{model.endpoint.name}: {{api: chat}}}}` in promptci.yaml ({said})",
        )
    if status in (408, 409, 429) or status >= 500:
        wait = headers.get("retry-after", "")
        return AttemptFailed("transient", said, retry_after=float(wait) if wait.isdigit() else None)
    return AttemptFailed("rejected", f"{model.endpoint.name} rejected the request ({said})")
