"""Templates with Python's `{name}` placeholders, for a suite with `template: format`."""

import re
from string import Formatter
from typing import Any

from promptci.suites.rendering import Render, TooLong, Variables, column, not_set
from promptci.support.limits import MAX_RENDERED_CHARACTERS
from promptci.support.problems import Invalid
from promptci.support.strings import as_text, shorten
from promptci.support.values import typed

_FIELD = re.compile(r"(?!\d)\w[\w -]*+(?:\.\w++|\[\w++\])*+")
_SPEC = re.compile(r"(?:.?[<>=^])?[-+ ]?#?\d{0,4}[,_]?(?:\.\d{1,4})?[a-zA-Z%]?")
_DOUBLE = "write `{{` and `}}` for braces that are meant as text"


def compile_format(text: str) -> tuple[Render, set[str]]:
    """Also gives the names of the variables. Unlike `str.format`, it reads only keys and items of a value."""
    try:
        parts = list(Formatter().parse(text))
    except ValueError as error:
        raise Invalid(f"bad template: {error}", _DOUBLE) from None
    for _, field, spec, _ in parts:
        if field is not None and not (_FIELD.fullmatch(field) and _SPEC.fullmatch(spec or "")):
            written = " ".join(f"{field}:{spec}".removesuffix(":").split())
            raise Invalid(f"bad template: `{{{shorten(written, 40)}}}` is not a placeholder with a name", _DOUBLE)
    paths = {field: re.findall(r"[^][.]+", field) for _, field, _, _ in parts if field}

    def render(variables: Variables) -> str:
        pieces, size = [], 0
        for literal, field, spec, conversion in parts:
            pieces.append(literal + _filled(field, paths[field], spec, conversion, variables) if field else literal)
            if (size := size + len(pieces[-1])) > MAX_RENDERED_CHARACTERS:
                raise TooLong
        return "".join(pieces)

    return render, {path[0] for path in paths.values()}


def _filled(field: str, path: list[str], spec: str | None, conversion: str | None, variables: Variables) -> str:
    try:
        value: Any = column(variables, path[0])
    except KeyError:
        raise not_set(path[0], variables) from None
    try:
        for step in path[1:]:
            value = value[int(step) if isinstance(value, list) else step]
        if conversion:
            value = Formatter().convert_field(value, conversion)
        return format(typed(value), spec) if spec else as_text(value)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise Invalid(f"the template cannot fill `{{{field}}}`: {error}", "check the variable's value") from None
