"""Nunjucks templates. Their syntax is Jinja's and their values are JavaScript's, so one is compiled into the other."""

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from promptci.core.errors import Unanswered
from promptci.suites.rendering import TooLong, Variables
from promptci.support.limits import MAX_RENDERED_CHARACTERS
from promptci.support.problems import Invalid
from promptci.workspace import javascript

_NAME = re.compile(r"\{\{\s*(?!(?:true|false|null|none|env)\b)([A-Za-z_]\w*)\s*\}\}")
_MARKUP = re.compile(r"\{[{%#]")
_LEFT_OPEN = re.compile(r"\{%[^%\n]*+$|\{\{[^}\n]*+$|\{#[^#\n]*+$", re.M)
_HELPERS = """
const text = value => value == null || value === false ? "" : String(value);
const member = (owner, key) => typeof owner?.[key] == "function" ? owner[key].bind(owner) : owner?.[key];
const has = (all, one) => typeof all == "string" || Array.isArray(all) ? all.includes(one) : one in all;
const each = (all, names, scope, body) => {
  const items = !all ? [] : names.length > 1 && !Array.isArray(all) ? Object.entries(all) : all, {length} = items;
  for (let i = 0; i < length; i++) {
    const inner = Object.create(scope);
    names.forEach((name, n) => inner[name] = names.length > 1 ? items[i][n] : items[i]);
    inner.loop = {index: i + 1, index0: i, revindex: length - i, first: !i, last: i == length - 1, length};
    body(inner);
  }
  return length;
};
let out = "", scope = Object.assign(Object.create(null), output);
"""
_FILTERS = {
    "default": "(value, other, ifFalse) => (ifFalse ? value : value !== undefined) ? value : other",
    "dump": "(value, spaces) => JSON.stringify(value, null, spaces)",
    "load": "JSON.parse",
    "safe": "value => value",
    "string": "value => String(value)",
    "upper": "value => text(value).toUpperCase()",
    "lower": "value => text(value).toLowerCase()",
    "trim": "value => value.trim()",
    "first": "value => value[0]",
    "last": "value => value[value.length - 1]",
    "length": "value => !value ? 0 : value.constructor === Object ? Object.keys(value).length : value.length",
    "join": "(items, between, key) => (key ? items.map(item => item[key]) : items).join(between || '')",
    "replace": "(value, old, by, most = 1 / 0) => value?.replaceAll(old, found => most-- > 0 ? by : found)",
}
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "and": "&&", "or": "||"}
_OPERATORS |= {sign: sign for sign in "+-*/%"}


def is_left_open(template: str) -> bool:
    """promptfoo sends such a prompt as it stands."""
    return bool(_LEFT_OPEN.search(template)) and not re.search(r"\{%\s*endraw", template)


def render(template: str, variables: Variables, unset: Callable[[str], None] = lambda name: None) -> str:
    """`unset` is told of each plain `{{ name }}` that has no value, and so gives nothing. Raises `Invalid`."""
    if "{" not in template:
        return template
    compiled = _compile(template)
    if isinstance(compiled, list):
        pieces = compiled.copy()
        for index in range(1, len(pieces), 2):
            if pieces[index] not in variables:
                unset(pieces[index])
            value = variables.get(pieces[index])
            pieces[index] = "" if value is None else javascript.as_string(value)
        if sum(map(len, pieces)) > MAX_RENDERED_CHARACTERS:
            raise TooLong
        return "".join(pieces)
    body, reads_environment = compiled
    if reads_environment and "env" not in variables:
        raise Invalid("a template reads the environment, which may hold secrets", "write the value out, under `vars`")
    try:
        text: str = javascript.run(body, variables)
    except (javascript.Threw, Unanswered) as error:
        raise Invalid(f"a template cannot be rendered: {error}", "correct it, or its variables") from None
    if len(text) > MAX_RENDERED_CHARACTERS:
        raise TooLong
    return text


def render_data(data: Any, variables: Variables, unset: Callable[[str], None] = lambda name: None) -> Any:
    if isinstance(data, list):
        return [render_data(item, variables, unset) for item in data]
    if isinstance(data, dict):
        return {key: render_data(item, variables, unset) for key, item in data.items()}
    return render(data, variables, unset) if isinstance(data, str) else data


@lru_cache(maxsize=1024)
def _compile(template: str) -> list[str] | tuple[str, bool]:
    """Texts and names in turn, if that is all. Otherwise a function's body, and whether it mentions `env`."""
    if not any(map(_MARKUP.search, (pieces := _NAME.split(template))[::2])) and "{{{" not in template:
        return pieces
    import jinja2

    try:
        tree = jinja2.Environment(keep_trailing_newline=True).parse(template)
        body = f"{_HELPERS}{_statements(tree.body)} return out;"
    except (jinja2.TemplateSyntaxError, RecursionError) as error:
        hint = "correct it; braces that are meant as text go between `{% raw %}` and `{% endraw %}`"
        raise Invalid(f"a template does not parse: {error}", hint) from None
    return body, any(name.name == "env" for name in tree.find_all(jinja2.nodes.Name))


def _statements(body: Iterable[Any]) -> str:
    return "".join(map(_code, body))


def _code(node: Any) -> str:
    from jinja2 import nodes

    match node:
        case nodes.Output():
            return "".join(f"out += String({_code(part)} ?? '');" for part in node.nodes)
        case nodes.If():
            branches = [f"if ({_code(each.test)}) {{{_statements(each.body)}}} else " for each in (node, *node.elif_)]
            return f"{''.join(branches)}{{{_statements(node.else_)}}}"
        # Inside a loop, Nunjucks' `set` may change an outer variable.
        case nodes.For(test=None, recursive=False) if not node.find(nodes.Assign):
            names = json.dumps([name.name for name in getattr(node.target, "items", [node.target])])
            loop = f"each({_code(node.iter)}, {names}, scope, scope => {{{_statements(node.body)}}})"
            return f"if (!{loop}) {{{_statements(node.else_)}}}"
        case nodes.Assign(target=nodes.Name()):
            return f"{_code(node.target)} = {_code(node.node)};"
        case nodes.TemplateData(data=value) | nodes.Const(value=value):
            return json.dumps(value)
        case nodes.List():
            return f"[{', '.join(map(_code, node.items))}]"
        case nodes.Name(name=name):
            return "null" if name == "null" else f"scope[{json.dumps(name)}]"
        case nodes.Getattr():
            return f"member({_code(node.node)}, {json.dumps(node.attr)})"
        case nodes.Getitem():
            return f"member({_code(node.node)}, {_code(node.arg)})"
        case nodes.Call(kwargs=[]):
            return f"{_code(node.node)}({', '.join(map(_code, node.args))})"
        case nodes.Filter(kwargs=[]) if node.name in _FILTERS:
            return f"({_FILTERS[node.name]})({', '.join(map(_code, [node.node, *node.args]))})"
        case nodes.Test(name="defined" | "undefined"):
            return f"({_code(node.node)} {'!' if node.name == 'defined' else '='}== undefined)"
        case nodes.CondExpr():
            return f"({_code(node.test)} ? {_code(node.expr1)} : {_code(node.expr2) if node.expr2 else 'undefined'})"
        case nodes.Not() if not isinstance(node.node, nodes.Compare):  # The two differ on `not a == b`.
            return f"!{_code(node.node)}"
        case nodes.Concat():
            return f"({' + String() + '.join(map(_code, node.nodes))})"
        case nodes.BinExpr() if node.operator in _OPERATORS:
            return f"({_code(node.left)} {_OPERATORS[node.operator]} {_code(node.right)})"
        case nodes.Compare(ops=[only]):
            left, right = _code(node.expr), _code(only.expr)
            if only.op in _OPERATORS:
                return f"({left} {_OPERATORS[only.op]} {right})"
            return f"{'!' * (only.op == 'notin')}has({right}, {left})"
    what = f"the filter `{node.name}`" if isinstance(node, nodes.Filter) else f"this use of `{type(node).__name__}`"
    raise Invalid(f"promptci cannot run {what}, on line {node.lineno} of the template", "write it another way")
