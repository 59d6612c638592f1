"""All that a test takes from its settings, checked and compiled. Tests that override nothing share the suite's."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Source
from promptci.core.request import Model, Tool
from promptci.providers.endpoints import resolve_model
from promptci.suites.config import Config
from promptci.suites.conversation import Conversation
from promptci.suites.files import Files
from promptci.suites.rendering import Render
from promptci.suites.schema import Settings, ToolEntry
from promptci.suites.templates import Templates
from promptci.support.problems import Invalid, KeyPath, suggest
from promptci.support.values import typed, under, validate
from promptci.targets.command import Program, find_program
from promptci.workspace.worker import Function
from promptci.workspace.workspace import Workspace

Changes = dict[str, Any]
Locate = Callable[[KeyPath], tuple[str, int]]
"""The file and line of a key of the settings."""

_PROMPT_KEYS = ("prompt", "prompt_file", "messages", "prompt_function", "command")
_DECIDED_BY_A_PROGRAM = (
    *("system", "system_file", "images", "tools", "tool_choice", "output_schema"),
    *("models", "temperature", "params"),
)


class Recipe(Struct, frozen=True, kw_only=True):
    ask: Render | Conversation | Function | Program | None = None
    watch: tuple[str, ...] | None = None
    system: Render | None = None
    images: list[str] = []
    tools: tuple[Tool, ...] = ()
    tool_choice: str | None = None
    output_schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    params: dict[str, Any] = {}
    models: tuple[Model, ...] = ()
    judge: Model | None = None
    samples: int = 1
    min_pass: int = 1
    allow_truncated: bool = False
    sources: tuple[Source, ...] = ()


class Recipes:
    def __init__(
        self, workspace: Workspace, files: Files, templates: Templates, config: Config, forced_model: str | None
    ) -> None:
        self._workspace = workspace
        self._files = files
        self._templates = templates
        self._config = config
        self._forced_model = forced_model
        self.resolve = cache(lambda model_id: resolve_model(model_id, config.endpoints))
        self._find_program = cache(lambda command, watch: find_program(workspace, files.suite, command, watch))

    def defaults(self) -> Recipe:
        model, judge = self._forced_model or self._config.model, self._config.judge
        return Recipe(models=(self.resolve(model),) if model else (), judge=self.resolve(judge) if judge else None)

    def extend(self, recipe: Recipe, own: Settings, locate: Locate) -> tuple[Recipe, list[Invalid]]:
        """The recipe with `own` laid over it, and the faults in `own`."""
        faults = []
        parts = (self._system, self._ask, self._program, self._tools, self._schema, self._request)
        for part in (*parts, self._models, self._grading):
            try:
                changes = part(recipe, own, locate)
            except Invalid as fault:
                faults.append(fault)
                continue
            if source := changes.pop("source", None):
                changes["sources"] = (*(other for other in recipe.sources if other.role != source.role), source)
            recipe = replace(recipe, **changes) if changes else recipe
        return recipe, faults

    def _system(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        key = _one_of(own, "system", "system_file")
        return dict(zip(("system", "source"), self._template(own, key, locate), strict=True)) if key else {}

    def _ask(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        changes: Changes = {} if own.images is None else {"images": own.images}
        key = _one_of(own, *_PROMPT_KEYS)
        if own.messages:
            with under("messages"):
                changes["ask"] = Conversation(own.messages, self._templates, self._files)
            changes["source"] = Source("prompt", *locate(("messages",)), "\n".join(_lines(own.messages)))
        elif own.prompt_function is not None:
            with under("prompt_function"):
                changes["ask"] = self._workspace.function(self._files.suite, own.prompt_function)
        elif key in ("prompt", "prompt_file"):
            changes["ask"], changes["source"] = self._template(own, key, locate)
        return changes

    def _program(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        inherited = recipe.ask.arguments if isinstance(recipe.ask, Program) else None
        command = inherited if own.command is None else tuple(own.command)
        if command is None:
            if own.watch is not None:
                raise Invalid("`watch` is set, and there is no `command`", "remove it", ("watch",))
            return {}
        if key := next((key for key in _DECIDED_BY_A_PROGRAM if getattr(own, key) is not None), None):
            raise Invalid(f"`{key}` has no effect on a `command`", "remove it: the program decides that", (key,))
        watch = recipe.watch if own.watch is None else tuple(own.watch)
        program = self._find_program(command, watch)
        return {"ask": program, "watch": watch, "source": program.source}

    def _template(self, own: Settings, key: str, locate: Locate) -> tuple[Render, Source]:
        role = key.removesuffix("_file")
        with under(key):
            if key == role:
                source, file = Source(role, *locate((key,)), str(getattr(own, key))), None
            else:
                file = self._files.beside(getattr(own, key))
                source = Source(role, file, 1, self._files.template(file))
            if role == "prompt" and not source.text.strip():
                raise Invalid(f"the prompt in `{source.path}` is empty", "write the message to send")
            return self._templates.compile(source.text, file), source

    def _data(self, role: str, written: Any, locate: Locate) -> tuple[Any, Source]:
        """A value that is written in place, or the content of the file that it names."""
        path, line = locate((role,))
        if isinstance(written, str):
            path, line = self._files.beside(written), 1
            written = self._files.data(path)
        data = typed(written)
        return data, Source(role, path, line, json.dumps(data, indent=2, ensure_ascii=False))

    def _tools(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        if own.tools is None and own.tool_choice is None:
            return {}
        changes: Changes = {}
        if own.tools is not None:
            with under("tools"):
                written, changes["source"] = self._data("tools", own.tools, locate)
                changes["tools"] = _read_tools(written)
        names = [tool.name for tool in changes.get("tools", recipe.tools)]
        choice = changes["tool_choice"] = own.tool_choice or (recipe.tool_choice if names else None)
        choices = ["auto", "required", "none", *names] if names else []
        if choice and choice not in choices:
            hint = suggest(choice, choices) or "add `tools:` beside it"
            raise Invalid(f"`tool_choice` is `{choice}`, and there is no such tool", hint, ("tool_choice",))
        return changes

    def _schema(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        if own.output_schema is None:
            return {}
        with under("output_schema"):
            schema, source = self._data("output_schema", own.output_schema, locate)
            if not isinstance(schema, dict) or schema.keys().isdisjoint(("type", "anyOf", "$ref", "properties")):
                raise Invalid("`output_schema` is not a JSON Schema", "start it with `type: object`")
        return {"output_schema": schema, "source": source}

    def _request(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        keys = [key for key in ("max_tokens", "temperature", "params", "tool_choice") if getattr(own, key) is not None]
        if not keys:
            return {}
        temperature = {} if own.temperature is None else {"temperature": own.temperature}
        params, max_tokens = recipe.params | temperature | (own.params or {}), own.max_tokens or recipe.max_tokens
        shown = {"max_tokens": max_tokens, "tool_choice": recipe.tool_choice, **params}
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in shown.items() if value is not None)
        return {"max_tokens": max_tokens, "params": params, "source": Source("settings", *locate((keys[0],)), text)}

    def _models(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        changes: Changes = {}
        if (key := _one_of(own, "model", "models")) and not self._forced_model:
            with under(key):
                ids = [own.model] if own.model is not None else own.models
                if not ids:
                    raise Invalid("`models` is empty", "list at least one")
                changes["models"] = tuple(map(self.resolve, dict.fromkeys(ids)))
        if own.judge is not None:
            with under("judge"):
                changes["judge"] = self.resolve(own.judge)
        return changes

    def _grading(self, recipe: Recipe, own: Settings, locate: Locate) -> Changes:
        changes: Changes = {} if own.allow_truncated is None else {"allow_truncated": own.allow_truncated}
        if own.samples or own.min_pass:
            samples = own.samples or recipe.samples
            if (own.min_pass or 0) > samples:
                raise Invalid("`min_pass` is more than `samples`", "raise `samples`", ("min_pass",))
            changes |= {"samples": samples, "min_pass": own.min_pass or samples}
        return changes


def _one_of(own: Settings, *keys: str) -> str | None:
    present = [key for key in keys if getattr(own, key) is not None]
    if len(present) > 1:
        raise Invalid(f"both `{present[0]}` and `{present[1]}` are set", "keep one", (present[1],))
    return present[0] if present else None


def _read_tools(written: Any) -> tuple[Tool, ...]:
    if not isinstance(written, list):
        raise Invalid("`tools` is not a list", "start each tool with `- name: ...`")
    tools: dict[str, Tool] = {}
    for index, item in enumerate(written):
        with under(index):
            entry = validate(ToolEntry, item)
            if entry.name in tools:
                raise Invalid(f"two tools are named `{entry.name}`", "give each its own name")
        tools[entry.name] = Tool(entry.name, entry.description, entry.parameters, entry.strict)
    return tuple(tools.values())


def _lines(messages: list[dict[str, Any]]) -> Iterator[str]:
    """The turns as text that diffs well."""
    for turn in messages:
        for key, value in turn.items():
            yield f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
