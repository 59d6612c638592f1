"""A prompt that the user's own function builds. From there on, it is a prompt like any other."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from promptci.core.case import Source
from promptci.core.errors import Unanswered
from promptci.core.request import Image, Message, ToolCall
from promptci.support.problems import Invalid
from promptci.support.values import as_typed
from promptci.workspace.worker import CodeRaised, Function

_SHAPES = "return text, a list of messages with `role` and `content`, or a dict with `system` and `messages`"
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,(.+)", re.DOTALL)
_SHORTEST_PLACEHOLDER = 3


class _Shape(Struct, forbid_unknown_fields=True):
    """What is not understood is refused: to drop it would be to test another prompt."""


class _Text(_Shape, tag="text"):
    text: str


class _Base64(_Shape, tag="base64"):
    media_type: str
    data: str


class _AnthropicImage(_Shape, tag="image"):
    source: _Base64


class _Url(_Shape):
    url: str


class _OpenAIImage(_Shape, tag="image_url"):
    image_url: _Url


class _Arguments(_Shape):
    name: str
    arguments: str


class _Call(_Shape, tag="function"):
    id: str
    function: _Arguments


class _Turn(_Shape):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Text | _AnthropicImage | _OpenAIImage] | None = None
    tool_calls: list[_Call] = []
    tool_call_id: str = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if isinstance(part, _Text))
        return self.content or ""

    def message(self) -> Message:
        assert self.role != "system"
        assert self.role != "developer"
        parts = self.content if isinstance(self.content, list) else []
        images = tuple(_image(part) for part in parts if not isinstance(part, _Text))
        calls = tuple(ToolCall(call.function.name, call.function.arguments, call.id) for call in self.tool_calls)
        return Message(self.role, self.text, images, calls, self.tool_call_id)


class _Whole(_Shape):
    system: str | None = None
    prompt: str | None = None
    messages: list[_Turn] = []


class BuiltPrompt(Struct, frozen=True):
    system: str | None
    messages: tuple[Message, ...]
    sources: tuple[Source, ...]


def build_prompt(function: Function, variables: Mapping[str, Any]) -> BuiltPrompt:
    """Raises `Invalid`."""
    try:
        built = msgspec.convert(function.call_now(variables), str | list[_Turn] | _Whole)
    except CodeRaised as error:
        hint = error.hint or "it is called with one argument, the dict of the test's vars"
        raise Invalid(f"`{function.name}` raised {error.summary}", hint) from None
    except Unanswered as error:
        raise Invalid(
            error.message, "a prompt function only builds the prompt; to call models, use `command`"
        ) from None
    except msgspec.ValidationError as error:
        raise Invalid(f"`{function.name}` did not return a prompt: {error}", _SHAPES) from None

    if not isinstance(built, _Whole):
        built = _Whole(prompt=built) if isinstance(built, str) else _Whole(messages=built)
    turns = [*built.messages, *([_Turn("user", built.prompt)] if built.prompt else [])]
    instructions = [built.system] if built.system else []
    while turns and turns[0].role in ("system", "developer"):
        instructions.append(turns.pop(0).text)
    if any(turn.role in ("system", "developer") for turn in turns):
        raise Invalid(f"`{function.name}` returned a system message after the first turn", "put it first")
    if not turns:
        raise Invalid(f"`{function.name}` returned an empty prompt", _SHAPES)

    system, messages = "\n\n".join(instructions) or None, tuple(turn.message() for turn in turns)
    conversation = turns[0].text if len(turns) == 1 else "\n\n".join(f"[{turn.role}]\n{turn.text}" for turn in turns)
    texts = {"system": system, "prompt": conversation}
    sources = (Source(role, function.path, 1, as_template(text, variables)) for role, text in texts.items() if text)
    return BuiltPrompt(system, messages, tuple(sources))


def _image(part: _AnthropicImage | _OpenAIImage) -> Image:
    if isinstance(part, _AnthropicImage):
        return Image(part.source.media_type, part.source.data)
    if found := _DATA_URL.fullmatch(part.image_url.url):
        return Image(found[1], found[2])
    raise Invalid("an image is given by its URL, so its cost cannot be bounded", "return it as a base64 `data:` URL")


def as_template(text: str, variables: Mapping[str, Any]) -> str:
    """With names in place of the vars' values, one edit to the code shows as one diff for all its cases."""
    values = {name: typed for name, value in variables.items() if isinstance(typed := as_typed(value), str)}
    for name, value in sorted(values.items(), key=lambda item: -len(item[1])):
        if len(value) >= _SHORTEST_PLACEHOLDER and text.count(value) == 1:
            text = text.replace(value, f"{{{{ {name} }}}}")
    return text
