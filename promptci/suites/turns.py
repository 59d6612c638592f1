"""Chat turns as people write them, in a suite or in a variable. The models' docstrings are shown in editors."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from promptci.suites.description import Call, History, Turn
from promptci.suites.transcripts import plain_turns
from promptci.support.problems import Invalid
from promptci.support.strings import as_text
from promptci.support.values import JsonObject, Strict, Text, under, validate

ROLES = ("system", "user", "assistant", "tool")

Texts = Annotated[
    list[Text],
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=list[str] | str
    ),
]


class ToolCallEntry(Strict):
    name: Text
    arguments: JsonObject = {}
    id: Text | None = None


class MessageEntry(Strict):
    """One turn. `user: text` is short for `role: user` with `content: text`, and so for the other roles."""

    role: Literal["system", "user", "assistant", "tool"]
    content: Text = ""
    images: Texts = []
    """Image files, on a user's turn."""
    tool_calls: list[ToolCallEntry] = []
    """On an assistant's turn."""
    tool_call_id: Text | None = None
    """On a tool's turn. Without it, the turn answers the earliest open call."""
    name: Text | None = None
    """Who speaks. Only Chat Completions has a field for it."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, written: Any) -> Any:
        if not isinstance(written, dict) or "role" in written or "content" in written:
            return written
        role = next((key for key in written if key in ROLES), None)
        rest = {key: value for key, value in written.items() if key != role}
        return {"role": role, "content": written[role], **rest} if role else written


def _read_turn(written: Any) -> Turn:
    if not isinstance(written, dict) or written.keys().isdisjoint(("role", *ROLES)):
        raise Invalid("this is not a turn", "write `- user: text`, `- assistant: text` or `- from_var: name`")
    entry = validate(MessageEntry, written)
    for key, role in (("images", "user"), ("tool_calls", "assistant"), ("tool_call_id", "tool")):
        if getattr(entry, key) and entry.role != role:
            raise Invalid(f"only a turn with the role `{role}` can have `{key}`", "move it", (key,))
    if not (entry.content or entry.images or entry.tool_calls or entry.role == "tool"):
        raise Invalid("this turn is empty", "give it `content`")
    calls = [Call(call.name, call.arguments, call.id or "") for call in entry.tool_calls]
    return Turn(entry.role, entry.content, entry.images, calls, entry.tool_call_id or "", entry.name or "")


def read_turns(written: Sequence[Any]) -> list[Turn | History]:
    """Raises `Invalid`, at the index of the turn."""
    turns: list[Turn | History] = []
    for index, turn in enumerate(written):
        with under(index):
            if isinstance(turn, dict) and list(turn) == ["from_var"]:
                turns.append(History(str(turn["from_var"])))
            else:
                turns += read_stored_turn(turn)
    return turns


def read_stored_turn(written: Any) -> list[Turn]:
    """A turn in a suite's form, or in a provider's."""
    return [_read_turn(turn) for turn in plain_turns(written)]


def diff_text(messages: Sequence[dict[str, Any]]) -> str:
    """The turns as text that reads well in a diff."""
    items = (item for turn in messages for item in turn.items())
    return "\n".join(f"{key}: {as_text(value)}" for key, value in items)
