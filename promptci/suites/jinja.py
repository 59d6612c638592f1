"""Sandboxed Jinja, for templates that hold more than plain names."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from promptci.suites.rendering import Render, TooLong, Variables, show
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_RENDERED_CHARACTERS, MAX_TEMPLATE_STEPS
from promptci.support.problems import Invalid, Place, Problem, UsageError, suggest
from promptci.support.tree import beside

_MOST_BITS = 16_384


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        # A dataset's columns are read in lower case, and its author may well write `{{ Ticket }}`.
        value = super().resolve_or_missing(key)
        return super().resolve_or_missing(key.lower()) if value is missing else value


class _Generator(CodeGenerator):
    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        node.iter = nodes.Call(nodes.EnvironmentAttribute("turns"), [node.iter], [], None, None, lineno=node.lineno)
        super().visit_For(node, frame)


def _data(value: Any) -> Any:
    """What an expression gives, as plain data. Anything else would print as a Python object."""
    if isinstance(value, str) and not value.isascii():
        value.encode()  # An escape in a template can spell half of a surrogate pair.
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items()}
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise Invalid("a template prints a function", "call it with `()`, or write `x['items']` for a key of that name")
    return [_data(item) for item in value]  # An undefined value raises its own error here.


class Jinja(ImmutableSandboxedEnvironment):
    context_class = _Context
    intercepted_binops = frozenset(["*", "**"])
    code_generator_class = _Generator

    def __init__(self, suite: str, read: Callable[[str], str], on_include: Callable[[str], None]) -> None:
        super().__init__(
            loader=jinja2.FunctionLoader(read),
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=lambda value: show(_data(value)),
            # `{#` is common in prompts, so comments get a marker that nobody can type.
            comment_start_string="\0{#",
        )
        # A prompt that differs from run to run would look changed in every pull request.
        del self.filters["random"]
        self.globals = {"range": self.globals["range"], "namespace": self.globals["namespace"]}
        # Jinja's own is made for HTML: it sorts keys, and escapes quotes and all that is not ASCII.
        self.filters["tojson"] = lambda value, indent=None: json.dumps(_data(value), ensure_ascii=False, indent=indent)
        self.filters["from_json"] = lambda text: read_json(str(text), "the text given to `from_json`")
        self._suite = suite
        self._steps = 0
        self._on_include = on_include
        self.compile_text = cache(self._compile_text)
        self._expression = cache(lambda source: self.compile_expression(source, undefined_to_none=False))

    def join_path(self, template: str, parent: str) -> str:
        path = beside(parent, template)
        self._on_include(path)
        return path

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MOST_BITS and abs(left) > 1:
                raise Invalid("a template works out a number that is too long to print", "check the expressions in it")
        for repeated, times in ((left, right), (right, left)):
            repeats = isinstance(repeated, str | list) and isinstance(times, int)
            if repeats and len(repeated) * times > MAX_RENDERED_CHARACTERS:
                raise TooLong
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._step()
        return super().call(context, function, *args, **kwargs)

    def turns(self, items: Iterable[Any]) -> Iterator[Any]:
        """Every loop goes through here, since one that prints nothing would meet no other limit."""
        for item in items:
            self._step()
            yield item

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_TEMPLATE_STEPS:
            raise Invalid(f"a template takes more than {MAX_TEMPLATE_STEPS:,} steps", "shorten its loops")

    def evaluate(self, expression: str, variables: Variables) -> Any:
        with self._explained(variables):
            return _data(self._expression(expression)(variables))

    def _compile_text(self, text: str, file: str) -> Render:
        with self._explained({}):
            template = self.template_class.from_code(self, self.compile(text, file), self.globals)

        def render(variables: Variables) -> str:
            pieces, size = [], 0
            with self._explained(variables):
                for piece in template.generate(variables):
                    pieces.append(piece)
                    if (size := size + len(piece)) > MAX_RENDERED_CHARACTERS:
                        raise TooLong
            return "".join(pieces)

        return render

    @contextmanager
    def _explained(self, variables: Variables) -> Iterator[None]:
        self._steps = 0
        try:
            yield
        except UsageError:
            raise
        except jinja2.TemplateSyntaxError as error:
            hint = "to send braces as they are, wrap them in `{% raw %}` and `{% endraw %}`"
            if error.name in (None, self._suite):
                raise Invalid(f"bad template, in its line {error.lineno}: {error.message}", hint) from None
            source = (error.source or "").split("\n")[error.lineno - 1 : error.lineno]
            place = Place(str(error.name), error.lineno, 1, "".join(source))
            raise UsageError(Problem(f"bad template: {error.message}", hint, place)) from None
        except jinja2.UndefinedError as error:
            name, undefined, _ = str(error.message).partition(" is undefined")
            if not undefined:
                raise Invalid(f"the template failed: {error.message}", "check the variable's keys") from None
            name = name.strip("'")
            nearest = suggest(name, variables)
            hint = nearest if nearest.endswith("?") else "set it under `vars:`, or add a column to the dataset"
            raise Invalid(f"the variable `{name}` is not set", hint) from None
        except RecursionError:
            raise Invalid("a template includes or calls itself without end", "break the cycle") from None
        except Exception as error:
            raise Invalid(f"the template failed: {error}", "check the expressions in it") from None
