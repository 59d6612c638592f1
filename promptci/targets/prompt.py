"""The plain target: one prompt, sent to one model."""

from msgspec import Struct

from promptci.core.case import Calls
from promptci.core.request import Prompt, Request
from promptci.core.sample import Sample


class PromptTarget(Struct, frozen=True):
    prompt: Prompt
    request: Request

    @property
    def digest(self) -> str:
        return self.request.digest

    @property
    def lasting_digest(self) -> str:
        return self.request.digest

    @property
    def question(self) -> str:
        return self.prompt.transcript()

    async def answer(self, calls: Calls, index: int) -> Sample:
        return await calls.sample(self.request, index)
