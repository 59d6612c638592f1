"""A prompt that goes on: the user has further turns, or tools give results, with the model's real replies between."""

import json
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Message, Prompt, Request, ToolCall
from promptci.core.sample import Sample
from promptci.core.trace import ModelCall, Trace
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.requests import make_request
from promptci.support.digest import digest
from promptci.support.problems import Invalid
from promptci.support.redaction import Redactor
from promptci.targets.exchanges import added_up
from promptci.targets.prompt import PromptTarget

DEFAULT_MAX_STEPS = 10

ToolResult = str | dict[str, str]
"""One text for every call, or a text for each value of the argument `path`."""


class Dialogue(PromptTarget, frozen=True):
    """`prompt` and `request` are its opening."""

    later: tuple[str, ...]
    """The user's turns after the first."""
    results: Mapping[str, ToolResult]
    """What each tool returns."""
    max_steps: int
    """The most model calls for one turn of the user."""
    redactor: Redactor

    @property
    def digest(self) -> str:
        return digest(self.request.digest, self.later, self.results, self.max_steps)

    @property
    def lasting_digest(self) -> str:
        return self.digest

    @property
    def question(self) -> str:
        turns = (*self.prompt.messages, *(Message("user", text) for text in self.later))
        return replace(self.prompt, messages=turns).transcript()

    @property
    def requests(self) -> tuple[Request, ...]:
        return (replace(self.request, keep_reply=True, digest=digest(self.request.digest, "whole reply")),)

    @property
    def open_ended(self) -> bool:
        return True

    def trace(self, sample: Sample) -> Trace:
        return Trace(sample.exchanges or ())

    def goes_on(self, tool_calls: tuple[ToolCall, ...]) -> bool:
        """A call to a tool that returns nothing is the answer."""
        return bool(tool_calls) and all(call.name in self.results for call in tool_calls)

    async def answer(self, calls: Calls, index: int) -> Sample:
        (request,), later, steps = self.requests, list(self.later), 0
        answered: list[tuple[Request, Sample]] = []
        while True:
            reply = await calls.sample(request, index)
            answered.append((request, reply))
            steps += 1
            if reply.finish == "length" or not (reply.text or reply.tool_calls):
                break
            if self.goes_on(reply.tool_calls) and steps < self.max_steps:
                added = [Message("tool", self._result(call), tool_call_id=call.id) for call in reply.tool_calls]
            elif later and not reply.tool_calls:
                added, steps = [Message("user", later.pop(0))], 0
            else:
                break
            request = self._continued(request, reply, added)
        return replace(added_up(reply.text, answered, self.redactor), finish=reply.finish)

    def _result(self, call: ToolCall) -> str:
        if isinstance(result := self.results[call.name], str):
            return result
        if (path := file_asked_for(call)) in result:
            return result[path] or "The file is empty."
        return f"There is no such file. `path` can be: {', '.join(result)}"

    def _continued(self, request: Request, reply: Sample, added: list[Message]) -> Request:
        """The reply goes back as the provider wrote it, since a model that thinks needs its own thoughts again."""
        model, protocol = request.model, PROTOCOLS[request.api]
        (field,) = protocol.fields.turns
        _, *new = protocol.build(model, Prompt(messages=(Message("assistant", "the reply"), *added)))[field]
        body = request.body | {field: [*request.body[field], *protocol.replayed(reply.reply or {}), *new]}
        if self.prompt.tool_choice != "none":
            body.pop("tool_choice", None)  # A model that must always call a tool could never answer.
        try:
            made = make_request(model, request.api, body, keep_reply=True)
        except Invalid as fault:
            raise Unanswered("rejected", f"the conversation cannot go on: {fault}") from None
        return replace(made, digest=digest(made.digest, self.request.digest))

    def at(self, turn: int, sample: Sample) -> tuple["Dialogue", Sample]:
        """One turn of the user, counted from 0, as a prompt that holds all before it, and the reply to it."""
        made = sample.exchanges or ()
        starts = [0, *(n for n, call in enumerate(made) if n and _opens_turn(call)), len(made)]
        own = made[starts[turn] : starts[turn + 1]] if turn + 1 < len(starts) else made[:0]
        part = replace(
            sample,
            text=own[-1].answer if own else "",
            finish=sample.finish if turn + 2 >= len(starts) else "stop",
            tool_calls=tuple(tool_call for call in own for tool_call in call.tool_calls),
            exchanges=own,
        )
        before = Trace(made[: starts[turn] + 1]).turns[len(made[0].turns) : -1] if own else []
        return replace(self, prompt=replace(self.prompt, messages=(*self.prompt.messages, *before)), later=()), part

    def unfinished(self, sample: Sample) -> str | None:
        """Why the conversation did not reach its end, if it did not."""
        made = sample.exchanges or ()
        turns = 1 + sum(map(_opens_turn, made[1:]))
        if self.goes_on(made[-1].tool_calls):
            return f"the model was still calling tools after {self.max_steps} steps; see `max_steps`"
        if turns > len(self.later):
            return None
        if made[-1].tool_calls:
            return f"in turn {turns}, the model called a tool that has no `returns`"
        return f"the reply to turn {turns} was empty or cut off"


def _opens_turn(call: ModelCall) -> bool:
    return any(turn.role == "user" for turn in call.turns)


def file_asked_for(call: ToolCall) -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return str(json.loads(call.arguments)["path"]).removeprefix("./")
    return ""
