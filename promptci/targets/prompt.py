"""The plain target: one prompt, sent to one model."""

from msgspec import Struct

from promptci.core.case import Calls
from promptci.core.request import Prompt, Request
from promptci.core.sample import Sample
from promptci.core.trace import ModelCall, Trace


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

    @property
    def requests(self) -> tuple[Request, ...]:
        return (self.request,)

    @property
    def open_ended(self) -> bool:
        return False

    def trace(self, sample: Sample) -> Trace:
        model, turns = self.request.model.id, self.prompt.messages
        return Trace((ModelCall(model, self.question, sample.text, sample.served_model, sample.tool_calls, turns),))

    async def answer(self, calls: Calls, index: int) -> Sample:
        return await calls.sample(self.request, index)
