"""The template engine: Jinja, sandboxed and with limits."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from promptci.suites.jinja_lexer import NameLexer, is_name, variable_name
from promptci.suites.rendering import Render, TooLong, Variables, column, not_set
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_RENDERED_CHARACTERS, MAX_TEMPLATE_STEPS
from promptci.support.lists import list_in
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.strings import as_text
from promptci.support.tree import beside

_MOST_BITS = 16_384
_OTHER_LANGUAGES = {
    r"\{\{~?([#/>!]|media |history\}\})": "this looks like Handlebars or Mustache: write blocks as Jinja's `{% ... %}`",
    r"\{\{ ?\$\w": "write `{{ name }}` with no `$`",
    r"(?<!\{)\{\w+\}": "if it is one of Python's format strings, set `template: format` in the suite",
}
_FILTERS_OF_LISTS = [
    *("join", "map", "select", "reject", "selectattr", "rejectattr", "sort", "unique"),
    *("sum", "min", "max", "groupby", "batch", "slice"),
]
_FILTERS_OF_LISTS_OR_TEXT = ["list", "length", "count", "first", "last", "reverse"]


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        key = variable_name(key)
        if (value := super().resolve_or_missing(key)) is missing:
            with suppress(KeyError):
                return column(self.parent, key)
        return value


def _list_or_same(value: Any) -> Any:
    return items if isinstance(value, str) and (items := list_in(value)) is not None else value


def _as_list(value: Any) -> Any:
    """Python would go through a text letter by letter, which is never what a dataset's author meant."""
    if not isinstance(value := _list_or_same(value), str):
        return value
    if value.strip():
        hint = 'write it as `["a", "b"]`, or split it with `.split(",")`; `| list` gives its letters'
        raise Invalid("a template loops over or joins a value that is text, not a list", hint)
    return []


def _converting(convert: Callable[[Any], Any], function: Any) -> Callable[..., Any]:
    """The filter, with its value converted first. Jinja gives some filters its own state before the value."""
    at = int(hasattr(function, "jinja_pass_arg"))
    return wraps(function)(lambda *args, **keys: function(*args[:at], convert(args[at]), *args[at + 1 :], **keys))


class _Generator(CodeGenerator):
    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        node.iter = nodes.Call(nodes.EnvironmentAttribute("counted"), [node.iter], [], None, None, lineno=node.lineno)
        super().visit_For(node, frame)


def _data(value: Any) -> Any:
    """What an expression gives, as plain data. Anything else would print as a Python object."""
    if isinstance(value, str) and not value.isascii():
        value.encode()  # Raises for half of a surrogate pair, which an escape in a template can produce.
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items()}
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise Invalid("a template prints a function", "call it with `()`, or write `x['items']` for a key of that name")
    return [_data(item) for item in value]  # An undefined value raises its own error here.


class _Loader(jinja2.BaseLoader):
    def __init__(self, load: Callable[[str], jinja2.Template]) -> None:
        self._load = load

    def load(self, environment: jinja2.Environment, name: str, globals: Any = None) -> jinja2.Template:
        return self._load(name)


class Jinja(ImmutableSandboxedEnvironment):
    context_class = _Context
    intercepted_binops = frozenset(["*", "**"])
    code_generator_class = _Generator

    def __init__(self, suite: str, read: Callable[[str], str], on_include: Callable[[str], None]) -> None:
        super().__init__(
            loader=_Loader(lambda path: self._template(read(path), path)),
            cache_size=0,  # `_template` has its own, because one file can compile in several ways.
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=lambda value: as_text(_data(value)),
            # `{#` is common in prompts, so comments get a marker that nobody can type.
            comment_start_string="\0{#",
        )
        # A prompt that differs from run to run would look changed in every pull request.
        del self.filters["random"]
        self.globals = {"range": self.globals["range"], "namespace": self.globals["namespace"]}
        # Jinja's own is made for HTML: it sorts keys, and escapes quotes and all that is not ASCII.
        self.filters["tojson"] = lambda value, indent=None: json.dumps(_data(value), ensure_ascii=False, indent=indent)
        self.filters["from_json"] = lambda text: read_json(str(text), "the text given to `from_json`")
        for names, convert in ((_FILTERS_OF_LISTS, _as_list), (_FILTERS_OF_LISTS_OR_TEXT, _list_or_same)):
            self.filters |= {name: _converting(convert, self.filters[name]) for name in names}
        self._suite = suite
        self._read = read
        self._steps = 0
        self._on_include = on_include
        self.compile_text = cache(self._compile_text)
        self._lexer = NameLexer(self)
        self._scan = cache(self._lexer.scan)
        self._name_in = cache(self._parse_name)
        self._compiled: dict[tuple[str, str | None, frozenset[str]], Any] = {}
        self._variables: Variables = {}
        self._assigned: set[str] = set()
        """Names that the template being rendered, or one that includes it, may have set itself."""

    @property
    def lexer(self) -> NameLexer:
        return self._lexer

    def text_and_names(self, text: str) -> list[str] | None:
        """If the template only inserts variables: its texts at the even indexes, and their names at the odd ones."""
        if "{%" in text:
            return None
        # Tests' own templates mostly differ only in the text between the tags, so each tag is parsed alone, and once.
        first, *rest = text.split("{{")
        parts = [first]
        for piece in rest:
            tag, closed, after = piece.partition("}}")
            if not closed or (name := self._name_in(tag)) is None:
                return None
            parts += name, after
        return parts

    def _parse_name(self, tag: str) -> str | None:
        """The variable that `{{ tag }}` inserts, if it does nothing else, not even trim the spaces around it."""
        source = " {{" + tag + "}} "
        self._lexer.names, _ = self._scan(source, None)
        with suppress(jinja2.TemplateSyntaxError, RecursionError, ValueError):  # Compiling reports these.
            match self.parse(source).body:
                case [nodes.Output(nodes=[nodes.TemplateData(), nodes.Name(name=name), nodes.TemplateData()])]:
                    return variable_name(name)
        return None

    def _template(self, text: str, file: str | None) -> Any:
        """The template as it reads with the current variables. With no `file`, the text is one expression."""
        words, assigned = self._scan(text, None if file else "variable")
        self._assigned |= assigned
        names = frozenset(word for word in words if is_name(word, self._variables, self._assigned))
        if (compiled := self._compiled.get((text, file, names))) is None:
            self._lexer.names = names
            compiled = self._compiled[text, file, names] = (
                self.template_class.from_code(self, self.compile(text, file), self.globals)
                if file
                else self.compile_expression(text, undefined_to_none=False)
            )
        return compiled

    def join_path(self, template: str, parent: str) -> str:
        path = beside(parent, template)
        self._on_include(path)
        return path

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(_list_or_same(obj), argument)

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

    def counted(self, items: Iterable[Any]) -> Iterator[Any]:
        """Counts the steps of every loop, since one that prints nothing would reach no other limit."""
        for item in _as_list(items):
            self._step()
            yield item

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_TEMPLATE_STEPS:
            raise Invalid(f"a template takes more than {MAX_TEMPLATE_STEPS:,} steps", "shorten its loops")

    def evaluate(self, expression: str, variables: Variables) -> Any:
        if (name := self._name_in(expression)) and name in variables:
            return variables[name]
        with self._rendering(variables):
            return _data(self._template(expression, None)(variables))

    def _compile_text(self, text: str, file: str) -> Render:
        with self._rendering({}):
            self._template(text, file)  # Bad syntax is reported once, and not for each test.

        def render(variables: Variables) -> str:
            pieces, size = [], 0
            with self._rendering(variables):
                for piece in self._template(text, file).generate(variables):
                    pieces.append(piece)
                    if (size := size + len(piece)) > MAX_RENDERED_CHARACTERS:
                        raise TooLong
            return "".join(pieces)

        return render

    def _bad_syntax(self, error: jinja2.TemplateSyntaxError) -> UsageError:
        source = error.source or ""
        plain = "to send braces as they are, wrap them in `{% raw %}` and `{% endraw %}`"
        hint = next((hint for pattern, hint in _OTHER_LANGUAGES.items() if re.search(pattern, source)), plain)
        if error.name in (None, self._suite):
            return Invalid(f"bad template, in its line {error.lineno}: {error.message}", hint)
        lines = self._read(str(error.name)).split("\n")
        line = max(len(lines) - source.count("\n") - 1, 0) + error.lineno  # Front matter comes before the template.
        place = Place(str(error.name), line, 1, "".join(lines[line - 1 : line]))
        return UsageError(Problem(f"bad template: {error.message}", hint, place))

    @contextmanager
    def _rendering(self, variables: Variables) -> Iterator[None]:
        """Starts one rendering, and turns Jinja's errors into messages for the user."""
        self._steps, self._variables, self._assigned = 0, variables, set()
        try:
            yield
        except UsageError:
            raise
        except jinja2.TemplateSyntaxError as error:
            raise self._bad_syntax(error) from None
        except jinja2.UndefinedError as error:
            name, undefined, _ = str(error.message).partition(" is undefined")
            if not undefined:
                raise Invalid(f"the template failed: {error.message}", "check the variable's keys") from None
            raise not_set(variable_name(name.strip("'")), variables) from None
        except RecursionError:
            raise Invalid("a template includes or calls itself without end", "break the cycle") from None
        except Exception as error:
            raise Invalid(f"the template failed: {error}", "check the expressions in it") from None
