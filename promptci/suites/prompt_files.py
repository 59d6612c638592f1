"""What a prompt file holds: plain text, text under front matter, or turns in JSON, YAML or Prompty's form."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from promptci.suites.description import History, Script, Turn
from promptci.suites.scripts import as_script, only_system
from promptci.suites.turns import diff_text, read_turns
from promptci.support.json_reader import read_json
from promptci.support.problems import Invalid, Problem, UsageError
from promptci.support.values import read_scalar, typed
from promptci.support.yaml_reader import Document

AS_IT_IS = "to send the whole file as one message, set `raw: true`"

_FRONT_MATTER = re.compile(
    r"(?P<comments>(?:\s*+#[^\n]*+)*+)\s*+(?P<mark>---|\+\+\+)[ \t]*\n(?P<data>.*?)^(?P=mark)[ \t]*$\n*",
    re.DOTALL | re.M,
)
_STARTS_WITH_KEY = re.compile(r"(?:\s*+#.*+)*+\s*+[\"']?[\w$.-]+[\"']?(?::| *=)")
_KEY_WITH_PLACEHOLDER = re.compile(r"^[\w ]++:\s*+(?:\{\{|\{\w+\})", re.M)
_STARTS_WITH_TURN = re.compile(r'\s*(?:\[\s*\{\s*"(?:role|content)"\s*:|- role:)')

_SYSTEM_KEYS = ("system", "system_prompt", "systemPrompt", "system_message", "instructions")
_USER_KEYS = ("user", "user_prompt", "userPrompt", "user_message", "user_template", "prompt", "template")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens", "maxOutputTokens")
_HOLD_SETTINGS = ("model", "parameters", "options", "config", "modelParameters", "execution_settings", "default")
_NOT_TAKEN = re.compile(
    r"model|tools|tool_?choice|functions|outputs?|response_?format|json_?schema|top_?[pk]|stop(_?sequences)?|seed"
    r"|reasoning(_?effort)?|thinking(_?config)?|(frequency|presence)_?penalty",
    re.IGNORECASE,
)
"""Settings that would change the request, and that only the suite can set."""
_NOTES = re.compile(
    r"_type|id|name|title|description|version|authors?|tags|metadata|\$schema|stream|temperature|testData|evaluators"
    r"|(input_|partial_|optional_)?variables|inputs?|output_parser|template_format|validate_template"
)


class PromptFile(Struct, frozen=True):
    body: str | Sequence[Turn | History | Script]
    shown: str
    """For the prompt diff."""
    temperature: float | None = None
    max_tokens: int | None = None
    not_taken: tuple[str, ...] = ()


@lru_cache(maxsize=64)
def parse_prompt_file(path: str, text: str) -> PromptFile:
    """Raises `Invalid`, or `UsageError` for bad YAML."""
    extension = path.lower().rpartition(".")[2]
    if extension in ("json", "yaml", "yml") or _STARTS_WITH_TURN.match(text):
        return _from_data(path, text, extension)
    front = _FRONT_MATTER.match(text)
    # In other files, a prompt may open with a heading, or with `Context: {{ context }}` between two rules.
    if front and extension not in ("prompty", "prompt") and (front["comments"] or not _is_settings(front["data"])):
        front = None
    body = text[front.end() :] if front else text
    file = PromptFile(as_script(body, path) or body, text)
    return _with_settings(file, _front_matter(front, path)) if front else file


def system_text(file: PromptFile, path: str) -> str:
    match file.body:
        case str(text) | [Turn(role="system", content=text)]:
            return text
        case [Script() as script] if only := only_system(script):
            return only
    raise Invalid(f"`{path}` holds more than a system prompt", f"name it under `prompt_file`; {AS_IT_IS}")


def _is_settings(data: str) -> bool:
    return bool(_STARTS_WITH_KEY.match(data)) and not _KEY_WITH_PLACEHOLDER.search(data)


def _front_matter(front: re.Match[str], path: str) -> Any:
    """Only a few plain values are needed. So TOML, and the invalid YAML that many tools accept, are read by line."""
    if front["mark"] == "---":
        with suppress(UsageError):
            return Document(path, front["data"]).data
    lines = re.findall(r"^ *+(\w++) *+[:=](.*)", front["data"], re.M)
    return {key: read_scalar(value.strip()) for key, value in lines}


def _from_data(path: str, text: str, extension: str) -> PromptFile:
    try:
        is_json = extension == "json" or (extension not in ("yaml", "yml") and text.lstrip().startswith("["))
        data = read_json(text, f"`{path}`") if is_json else Document(path, text).data
    except UsageError as error:
        [problem] = error.problems
        raise _with_way_out(problem) from None
    if not isinstance(data, list | dict):
        return PromptFile(text, text)
    written = data if isinstance(data, list) else _turns_in(data, path)
    try:
        file = PromptFile(read_turns(written), diff_text(written))
    except Invalid as fault:
        where = f"in item {int(fault.at[0]) + 1} of `{path}`"
        raise Invalid(f"{where}: {fault.message}", f"{fault.hint}; {AS_IT_IS}") from None
    return _with_settings(file, data)


def _with_way_out(problem: Problem) -> UsageError:
    hint = f"{problem.hint}; {AS_IT_IS}"
    return UsageError(replace(problem, hint=hint)) if problem.place else Invalid(problem.message, hint)


def _turns_in(data: dict[str, Any], path: str) -> list[Any]:
    """A request's body, or a mapping with a system prompt and a user's message under their usual names."""
    system = next((key for key in _SYSTEM_KEYS if isinstance(data.get(key), str | list)), None)
    user = next((key for key in _USER_KEYS if isinstance(data.get(key), str)), None)
    listed = next((key for key in ("messages", "prompt", "input") if isinstance(data.get(key), list)), None)
    known = (system, user, listed, *_CAPS, *_HOLD_SETTINGS)
    # Any other key may hold more of the prompt, which only the application knows how to put together.
    others = [key for key in data if key not in known and not _NOTES.fullmatch(key) and not _NOT_TAKEN.fullmatch(key)]
    if others or not (system or user or listed):
        message = f"promptci cannot tell how `{(others or list(data) or ['{}'])[0]}` in `{path}` goes into a prompt"
        raise Invalid(message, f"write a list of turns, or build the prompt with `prompt_function`; {AS_IT_IS}")
    first, last = (
        [{"role": "system", "content": data[system]}] if system else [],
        [{"user": data[user]}] if user else [],
    )
    return [*first, *(data[listed] if listed else ()), *last]


def _with_settings(file: PromptFile, data: Any) -> PromptFile:
    settings = dict(_settings_in(typed(data)))
    temperature, cap = settings.get("temperature", ""), next(filter(None, map(settings.get, _CAPS)), None)
    return replace(
        file,
        temperature=float(temperature) if type(temperature) in (int, float) and 0 <= temperature <= 2 else None,
        max_tokens=cap if type(cap) is int and cap > 0 else None,
        not_taken=tuple(key for key, value in settings.items() if value and _NOT_TAKEN.fullmatch(key)),
    )


def _settings_in(data: Any) -> Iterator[tuple[str, Any]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        yield key, value
        if key in _HOLD_SETTINGS:
            yield from _settings_in(value)
