"""Checks grade what was really said. A secret in it must still reach no report, and no provider that never had it."""

from contextlib import AsyncExitStack

from msgspec import Struct
from msgspec.structs import replace

from promptci.checks.base import Finding
from promptci.core.case import Attempt
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.providers.requests import make_request
from promptci.support.redaction import REDACTED, Redactor


class DiscreetCalls(Struct, frozen=True):
    """For a check's own calls. Only the provider that gave the answer is sent the secrets in a case."""

    attempt: Attempt
    redactor: Redactor

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.attempt.calls.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        tested = self.attempt.case.model
        is_stranger = tested is None or tested.endpoint != request.model.endpoint
        if is_stranger and (body := self.redactor.with_stand_ins(request.body)) is not request.body:
            request = make_request(request.model, request.api, body, request.keep_reply)
        return await self.attempt.calls.sample(request, index)


def unquoted(finding: Finding) -> Finding:
    """For an answer that holds a secret. A check may have cut or recased it, so that it could no longer be found."""
    classes = finding.classes and (REDACTED if finding.holds else finding.classes[0], REDACTED)
    return replace(finding, found="it holds a secret, so it is not quoted", excerpt="", span=None, classes=classes)
