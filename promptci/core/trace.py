"""How an answer came about. It has the same form for every kind of target."""

import re
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from promptci.core.request import Message, ToolCall

_INSTRUCTIONS = re.compile(r"^\[(?:system|developer)\]\n(.*?)(?=\n\n\[\w+\]\n|\Z)", re.MULTILINE | re.DOTALL)


class ModelCall(Struct, frozen=True, omit_defaults=True):
    model: str
    request: str
    """The whole request as readable text, which diffs well."""
    answer: str = ""
    served_model: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    turns: tuple[Message, ...] = ()
    """What this request added to the conversation: the user's words, or the results of tools."""


class Trace(Struct, frozen=True):
    calls: tuple[ModelCall, ...]
    """In the order in which they were sent."""

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [tool_call for call in self.calls for tool_call in call.tool_calls]

    @property
    def turns(self) -> list[Message]:
        """The conversation, with the model's replies."""
        return [
            turn
            for call in self.calls
            for turn in (*call.turns, Message("assistant", call.answer, tool_calls=call.tool_calls))
        ]

    @property
    def tool_uses(self) -> list[tuple[ToolCall, str | None]]:
        """Each tool call with its result, if the model was given one."""
        results: dict[int, str] = {}
        made: list[ToolCall] = []
        for call in self.calls:
            for turn in (turn for turn in call.turns if turn.role == "tool"):
                # Some servers use the same ids in every reply, so a result answers the first open call with its id.
                open_calls = (n for n, each in enumerate(made) if each.id == turn.tool_call_id and n not in results)
                if (position := next(open_calls, None)) is not None:
                    results[position] = turn.text
            made += call.tool_calls
        return [(tool_call, results.get(position)) for position, tool_call in enumerate(made)]

    def text(self) -> str:
        """All that the models were told and said, each piece once. Calls for embeddings are left out."""
        pieces: list[tuple[str, str]] = []
        for call in (call for call in self.calls if call.answer or call.tool_calls):
            pieces += [each for text in _INSTRUCTIONS.findall(call.request) if (each := ("system", text)) not in pieces]
            reply = Message("assistant", call.answer, tool_calls=call.tool_calls)
            pieces += [(turn.role, turn.plain()) for turn in (*call.turns, reply)]
        return "\n\n".join(f"[{role}]\n{text}" for role, text in pieces)


def sequence(tool_calls: Iterable[ToolCall]) -> str:
    """Their names, with a count for each run of the same one."""
    runs = ((name, len(list(run))) for name, run in groupby(call.name for call in tool_calls))
    return ", ".join(f"{name} ×{count}" if count > 1 else name for name, count in runs)
