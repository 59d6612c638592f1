"""How an answer came about. It has the same form for every kind of target."""

from msgspec import Struct

from promptci.core.request import Message, ToolCall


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
