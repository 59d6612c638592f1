"""A suite's templates. Values are data: they are inserted, never rendered."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from promptci.suites.description import Syntax
from promptci.suites.formatting import compile_format
from promptci.suites.rendering import Render, TooLong, Variables, plain_name
from promptci.support.limits import MAX_RENDERED_CHARACTERS, MAX_SUITE_CHARACTERS
from promptci.support.problems import Place, Problem, UsageError
from promptci.support.strings import as_text

if TYPE_CHECKING:
    from promptci.suites.jinja import Jinja


_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)


def names_in_tags(text: str) -> set[str]:
    """Every word that may be a variable's name, as `plain_name` gives it."""
    tags = " ".join(_TAG.findall(text))
    return set(map(plain_name, re.findall(r"\w+", tags) + re.findall(r"\w[\w-]*", tags)))


def _has_markup(text: str) -> bool:
    return "{{" in text or "{%" in text


def _is_template(text: str) -> bool:
    """In a check, braces that never close are meant as text: `not_contains: "{{"`."""
    return ("{{" in text and "}}" in text) or ("{%" in text and "%}" in text)


def literal(text: str) -> str:
    """A template that gives exactly this text."""
    return re.sub(r"\{(?=[{%])", '{{ "{" }}', text)


def holds_template(data: Any) -> bool:
    if isinstance(data, str):
        return _is_template(data)
    return isinstance(data, dict | list) and any(map(holds_template, data.values() if isinstance(data, dict) else data))


class Templates:
    def __init__(self, suite: str, read: Callable[[str], str], syntax: Syntax | None = None) -> None:
        """`read` gives the text of an included file, by its repo path."""
        self._suite = suite
        self._read = read
        self._compiled: dict[tuple[str, str], Render] = {}
        self._rendered = 0
        self._syntax = syntax
        self._formats: dict[str, Render] = {}
        self._texts: set[str] = set()
        """The checks' expressions and the included files."""
        self.used: set[str] = set()
        """Variables that are used other than by Jinja."""
        self.included: list[str] = []
        """The files that were included since the caller last cleared this."""

    @cached_property
    def _jinja(self) -> "Jinja":
        from promptci.suites.jinja import Jinja

        return Jinja(self._suite, self._read, self._on_include)

    def _on_include(self, path: str) -> None:
        self.included.append(path)
        self._texts.add(self._read(path))

    def used_names(self) -> set[str]:
        """At least the variables that any template so far can read, as `plain_name` gives them."""
        texts = self._texts.union(text for text, _ in self._compiled)
        return set(map(plain_name, self.used)).union(*map(names_in_tags, texts))

    def compile_prompt(self, text: str, file: str | None = None) -> Render:
        """Like `compile`, in the syntax that the suite chose. Checks and paths are always Jinja."""
        if self._syntax != "format":
            return self.compile(text, file)
        if text not in self._formats:
            render, names = compile_format(str(text))
            self._formats[text] = lambda variables: self._counted(render(variables))
            self.used |= names
        return self._formats[text]

    def compile(self, text: str, file: str | None = None) -> Render:
        """`file` holds the text, and includes are relative to it. Raises `Invalid` for bad syntax."""
        key = (text, file or self._suite)
        if (render := self._compiled.get(key)) is None:
            render = self._compiled[key] = self._compile(str(text), key[1])
        return render

    def _compile(self, text: str, file: str) -> Render:
        if not _has_markup(text):
            if len(text) > MAX_RENDERED_CHARACTERS:
                raise TooLong
            return lambda _: text
        parts = self._jinja.text_and_names(text)
        if parts is None:
            render = self._jinja.compile_text(text, file)
            return lambda variables: self._counted(render(variables))

        # Compiling takes far longer than rendering, and each test may have its own template. So one in which Jinja
        # found only names is not compiled, unless a name is missing and Jinja has to say what that means.
        def fill(variables: Variables) -> str:
            pieces = parts.copy()
            try:
                pieces[1::2] = [as_text(variables[name]) for name in parts[1::2]]
            except KeyError:
                return self._counted(self._jinja.compile_text(text, file)(variables))
            if sum(map(len, pieces)) > MAX_RENDERED_CHARACTERS:
                raise TooLong
            return self._counted("".join(pieces))

        return fill

    def _counted(self, text: str) -> str:
        self._rendered += len(text)
        if self._rendered > MAX_SUITE_CHARACTERS:
            message = f"this suite's templates give more than {MAX_SUITE_CHARACTERS:,} characters in all"
            hint = "split the suite, or move the text that all tests share to `system`"
            raise UsageError(Problem(message, hint, Place(self._suite, 1, 1)))
        return text

    def render_data(self, data: Any, variables: Variables) -> Any:
        """Render every string in a check. One that is a single `{{ ... }}` gives the value itself, a list included."""
        if isinstance(data, list):
            return [self.render_data(item, variables) for item in data]
        if isinstance(data, dict):
            return {key: self.render_data(item, variables) for key, item in data.items()}
        if not isinstance(data, str) or not _is_template(data):
            return data
        inner = data[2:-2]
        if data.startswith("{{") and data.endswith("}}") and inner and "{{" not in data[1:] and "}}" not in inner:
            self._texts.add(data)
            return self._jinja.evaluate(inner.strip("-"), variables)
        return self.compile(data)(variables)
