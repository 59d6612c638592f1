"""Values from YAML, which keep the spelling that their author gave them."""

import json
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from promptci.errors import Invalid, suggest

_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Bare(str):
    """An unquoted scalar such as `1.10`, `007` or `False`: text, unless a typed value is wanted."""

    __slots__ = ()

    def __bool__(self) -> bool:
        # So that `{% if flag %}` agrees with `flag: False`.
        return bool(typed(self))


def read_scalar(text: str) -> Any:
    """An unquoted scalar becomes a number, a boolean or null only if it would be written back the same."""
    if len(text) > 40 or not (text.lower() in _WORDS or _NUMBER.fullmatch(text)):
        return text
    value = typed(Bare(text))
    return value if json.dumps(value) == text else Bare(text)


def typed(value: Any) -> Any:
    """Plain JSON data, for settings and schemas."""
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
    """The text that a scalar was typed as. Other values pass through."""
    return json.dumps(value) if value is None or isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(as_typed, json_schema_input_type=str | float | bool)]
Json = Annotated[Any, BeforeValidator(typed)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(typed)]


class Strict(BaseModel):
    """A mapping that users write. An unknown key is a mistake, never something to skip."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


def explain(error: ValidationError, model: type[BaseModel]) -> list[Invalid]:
    """Pydantic's findings in the user's words."""
    faults = []
    for finding in error.errors(include_url=False):
        at = finding["loc"]
        key = next((part for part in reversed(at) if isinstance(part, str)), None)
        if finding["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in model.model_fields.items()] if len(at) == 1 else []
            faults.append(Invalid(f"unknown key `{key}`", suggest(str(key), known) or "remove it", at))
        elif finding["type"] == "missing":
            faults.append(Invalid(f"`{key}` is missing", f"add `{key}:` here", at))
        else:
            message = finding["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            message = re.sub(r"a valid dictionary.*", "a mapping of keys to values", message)
            found = finding["input"]
            hint = (
                "if it is text that starts with `{` or `[`, put it in quotes" if isinstance(found, dict | list) else ""
            )
            faults.append(Invalid(f"bad `{key}`: {message}" if key else message, hint or "correct the value", at))
    return faults
