"""The turns of a prompt: checked once, then rendered for each test."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from promptci.core.request import Image, Message, ToolCall
from promptci.suites.description import History, Script, Turn
from promptci.suites.files import Files
from promptci.suites.rendering import Render, Variables
from promptci.suites.scripts import split_script
from promptci.suites.templates import Templates
from promptci.suites.turns import read_stored_turn
from promptci.support.json_reader import read_json
from promptci.support.lists import list_in
from promptci.support.problems import Invalid
from promptci.support.values import typed, under


class Conversation:
    def __init__(self, turns: Sequence[Turn | History | Script], templates: Templates, files: Files) -> None:
        """Raises `Invalid`, at the index of the turn."""
        self._templates = templates
        self._files = files
        self._turns = turns
        for index, turn in enumerate(turns):
            if isinstance(turn, History):
                templates.used.add(turn.variable)
            else:
                with under(index):
                    self._compiled(turn)

    def _compiled(self, turn: Turn | Script) -> Render:
        if isinstance(turn, Script):
            return self._templates.compile_prompt(turn.template, turn.file)
        return self._templates.compile_prompt(turn.content)

    def render(self, variables: Variables) -> tuple[str | None, tuple[Message, ...]]:
        """The system prompt, from the system turns at the start, and the other turns."""
        entries: list[tuple[Turn, str, Variables | None]] = []
        for turn in self._turns:
            if isinstance(turn, Turn):
                entries.append((turn, self._compiled(turn)(variables), variables))
            elif isinstance(turn, History):
                entries += [(entry, entry.content, None) for entry in _history(turn.variable, variables)]
            else:
                found = split_script(self._compiled(turn)(variables), turn.first_role)
                entries += [(entry, entry.content, None) for entry in found]
        system = [text for _, text, _ in takewhile(lambda entry: entry[0].role == "system", entries)]
        messages = _link_tool_results([self._message(*parts) for parts in entries[len(system) :]])
        if not any(message.role == "user" for message in messages):
            raise Invalid("the prompt has no turn of the user", "add one, or name a file like this under `system_file`")
        return "\n\n".join(system) if system else None, messages

    def _message(self, entry: Turn, text: str, variables: Variables | None) -> Message:
        """`variables` is None for a turn that came from a variable: nothing in such a turn is rendered."""
        if entry.role == "system":
            raise Invalid("a system turn is not the first of `messages`", "move it to the top")

        def rendered(data: Any) -> Any:
            return data if variables is None else self._templates.render_data(data, variables)

        calls = [
            ToolCall(call.name, msgspec.json.encode(typed(rendered(call.arguments))).decode(), call.id)
            for call in entry.tool_calls
        ]
        images = read_images(rendered(entry.images), self._files)
        return Message(entry.role, text, images, tuple(calls), entry.tool_call_id, entry.name)


def read_images(paths: Iterable[Any], files: Files) -> tuple[Image, ...]:
    """A path that came from a variable may be a list of paths."""
    flat = [path for item in paths for path in (item if isinstance(item, list) else [item])]
    return tuple(files.image(path if (path := str(item)).startswith("data:") else files.beside(path)) for item in flat)


def _history(name: str, variables: Variables) -> list[Turn]:
    if name not in variables:
        raise Invalid(f"the variable `{name}` is not set", "set it to a list of turns, or to `[]`")
    turns = variables[name]
    if isinstance(turns, str):
        turns = list_in(turns) or read_json(turns.strip() or "[]", f"the variable `{name}`")
    if not isinstance(turns, list):
        raise Invalid(f"the variable `{name}` is not a list of turns", 'write `[{"role": "user", "content": "..."}]`')
    try:
        return [turn for written in turns for turn in read_stored_turn(written)]
    except Invalid as fault:
        raise Invalid(f"in the variable `{name}`: {fault.message}", fault.hint) from None


def _link_tool_results(messages: list[Message]) -> tuple[Message, ...]:
    """Give each tool call an id, and each result the id of its call. Every provider refuses one without the other."""
    waiting: list[str] = []
    for index, message in enumerate(messages):
        if message.role == "tool":
            answered = message.tool_call_id or next(iter(waiting), "")
            if answered not in waiting:
                raise Invalid("a tool's turn answers no call", "put it after an assistant's turn with `tool_calls`")
            waiting.remove(answered)
            messages[index] = replace(message, tool_call_id=answered)
        elif waiting:
            break
        elif message.tool_calls:
            calls = [replace(call, id=call.id or f"call_{index}_{n}") for n, call in enumerate(message.tool_calls)]
            waiting = [call.id for call in calls]
            messages[index] = replace(message, tool_calls=tuple(calls))
    if waiting:
        raise Invalid("a tool call has no result", "follow it with `- tool: the result`")
    return tuple(messages)
