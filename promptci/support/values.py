"""Values from YAML, which keep the spelling that their author gave them."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from promptci.support.problems import Invalid, KeyPath, suggest

M = TypeVar("M", bound=BaseModel)

_TYPED = re.compile(r"(?=.{0,40}$)(?:[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?|true|false|null|~|)", re.I | re.ASCII)
"""Text that could be read as a number, a boolean or null."""
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Bare(str):
    """An unquoted scalar such as `1.10`, `007` or `False`. It stays text until `typed` converts it."""

    __slots__ = ()

    def __bool__(self) -> bool:
        # So that `{% if flag %}` agrees with `flag: False`.
        return bool(typed(self))


def read_cell(text: str) -> str:
    """A dataset's cell is always text, but a check that wants a number may read it as one."""
    return Bare(text) if text and _TYPED.fullmatch(text) else text


def read_scalar(text: str) -> Any:
    """An unquoted scalar becomes a number, a boolean or null only if it would be written back the same."""
    if not _TYPED.fullmatch(text):
        return text
    value = typed(Bare(text))
    return value if json.dumps(value) == text else Bare(text)


def typed(value: Any) -> Any:
    """Converts each `Bare` in the value to the number, boolean or null that it spells. For settings and schemas."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    return int(value) if value.lstrip("+-").isdigit() else float(value)


def as_typed(value: Any) -> Any:
    """A number, boolean or null as the text that its author wrote. Other values pass through."""
    return json.dumps(value) if value is None or isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(as_typed, json_schema_input_type=str | float | bool)]
Json = Annotated[Any, BeforeValidator(typed)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(typed)]


class Strict(BaseModel):
    """A mapping that users write. An unknown key is a mistake, never something to skip."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        """Describes each field by its docstring. Pydantic's own option reads the source on every start."""
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for owner in reversed(cls.__mro__[: cls.__mro__.index(Strict)]):
            for name, text in _field_docstrings(owner):
                if field := cls.model_fields.get(name):
                    properties[field.alias or name]["description"] = text
        return schema


def _field_docstrings(owner: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, inspect.cleandoc(text)


class Section(Strict):
    """A mapping in which a key with nothing after it is not set, as when its lines are commented out."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, written: Any) -> Any:
        if not isinstance(written, dict) or Bare not in map(type, written.values()):
            return written
        return {key: None if type(value) is Bare and value in ("", "~") else value for key, value in written.items()}


def explain(error: ValidationError, model: type[BaseModel]) -> list[Invalid]:
    """Pydantic's errors, reworded for someone who is editing a YAML file."""
    faults = []
    for detail in error.errors(include_url=False):
        at, found = detail["loc"], detail["input"]
        key = next((part for part in reversed(at) if isinstance(part, str)), None)
        if detail["type"] == "extra_forbidden":
            faults.append(Invalid(f"unknown key `{key}`", suggest(str(key), _keys(model, at[:-1])) or "remove it", at))
        elif detail["type"] == "missing":
            faults.append(Invalid(f"`{key}` is missing", f"add `{key}:` here", at))
        else:
            message = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            message = re.sub(r"a valid dictionary.*", "a mapping of keys to values", message)
            hint = "correct the value"
            if message.endswith(" list"):
                message, hint = "it should be a list", "start each item on its own line with `- `"
            elif detail["type"] == "string_type" and isinstance(found, dict | list):
                hint = "if it is text that starts with `{` or `[`, or holds `: `, put it in quotes"
            faults.append(Invalid(f"bad `{key}`: {message}" if key else message, hint, at))
    return faults


def _keys(model: type[BaseModel], at: KeyPath) -> list[str]:
    """The keys allowed in the mapping that `at` leads to. List indexes and user-chosen names in `at` are skipped."""
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    for index, step in enumerate(at):
        if step in fields:
            inner = _model_in(fields[step])
            return _keys(inner, at[index + 1 :]) if inner else []
    return list(fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Puts these keys before the path of any `Invalid` raised in the block, so that it points at the right line."""
    try:
        yield
    except Invalid as fault:
        raise Invalid(fault.message, fault.hint, (*keys, *fault.at)) from None


def validate(model: type[M], written: Any) -> M:
    """Raises `Invalid` for the first fault. A misspelt key is also a missing one, so unknown keys come first."""
    try:
        return model.model_validate(written)
    except ValidationError as error:
        raise min(explain(error, model), key=lambda fault: not fault.message.startswith("unknown")) from None
