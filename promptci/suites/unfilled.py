"""Finds a variable that was meant to reach the model and does not, so that no run passes on the wrong prompt."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from promptci.core.case import Case, Source
from promptci.suites.description import Syntax, Written
from promptci.suites.origins import InvalidAt, Line
from promptci.suites.rendering import plain_name
from promptci.suites.templates import names_in_tags
from promptci.support.strings import as_text, shorten

_RAW_OR_TAG = re.compile(r"\{%[-+]? *raw *[-+]?%\}.*?(?:\{%[-+]? *endraw|\Z)|\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.S)
_OTHER_PLACEHOLDER = re.compile(
    r"[$#]?\{ ?(\w[\w-]*+)(?:[.[!][^{}\s]{1,40})? ?\}|\$(\w+)|%\((\w+)\)s|<<(\w+)>>|\[\[(\w+)\]\]"
)
_DOUBLED = re.compile(r"(?<!\{)\{\{ *([\w-]+) *\}\}")
_ONLY_IDENTIFY = ("name", "id")


def refuse_foreign_placeholders(cases: Sequence[Case], checks: Sequence[Written[Any]], syntax: Syntax | None) -> None:
    """`{question}`, `$question` and the like, where the prompt does not insert that variable. Raises `InvalidAt`."""
    if syntax == "jinja":
        return
    placeholders = cache(lambda sources: list(_placeholders(sources, syntax)))
    for case in cases:
        for name, source, written in placeholders(tuple(filter(_is_template, case.sources))):
            if name in map(plain_name, case.vars):
                above = source.text.count("\n", 0, source.text.find(written))
                if source.path.endswith((".json", ".yaml", ".yml")):  # Its text is not laid out as the file is.
                    above = 0
                message = f"`{written}` would be sent as it is, though `{name}` is a variable"
                raise InvalidAt(Line(source.path, source.line + above), message, _remedy(written, name, syntax))
    for check in checks:
        # A check that forbids `{name}` is looking for just this fault in the answer.
        for name in re.findall(r"\{(\w+)\}", text) if '"not_' not in (text := _untagged(as_text(check.value))) else ():
            if name in cases[0].vars and name not in _ONLY_IDENTIFY:
                hint = f"checks are always Jinja, so write `{{{{ {name} }}}}`, or put it inside `{{% raw %}}`"
                raise InvalidAt(check.origin, f"`{{{name}}}` is not filled in, though `{name}` is a variable", hint)


def _is_template(source: Source) -> bool:
    """An included file's role is its path. What a function built is no template."""
    return source.role in ("prompt", "system", source.path) and not source.path.endswith(".py")


def _untagged(text: str) -> str:
    return _RAW_OR_TAG.sub("\n", text)


def _placeholders(templates: Sequence[Source], syntax: Syntax | None) -> Iterator[tuple[str, Source, str]]:
    if syntax == "format":
        found = [(each, source) for source in templates for each in _DOUBLED.finditer(source.text)]
    else:
        texts = [(_untagged(source.text), source) for source in templates]
        found = [(each, source) for text, source in texts for each in _OTHER_PLACEHOLDER.finditer(text)]
    if not found:
        return
    whole = "\n".join(source.text for source in templates)
    inserted = names_in_tags(whole) if syntax is None else set(map(plain_name, re.findall(r"(?<!\{)\{(\w+)", whole)))
    for each, source in found:
        name = plain_name(each[each.lastindex or 0])
        # Beside real placeholders, `/users/{id}` and a format string's `{{answer}}` are meant as text.
        is_text = name in _ONLY_IDENTIFY or (syntax == "format" and " " not in each[0])
        if name not in inserted and not (inserted and is_text):
            yield name, source, each[0]


def _remedy(written: str, name: str, syntax: Syntax | None) -> str:
    if syntax == "format":
        return f"with `template: format`, write `{{{name}}}`"
    fix = "set `template: format` in the suite, or write" if written.startswith("{") else "write"
    return f"{fix} `{{{{ {name} }}}}`; if it is meant as text, set `template: jinja`"


def refuse_idle_variables(cases: Sequence[Case], used_names: Callable[[], set[str]], by_code: bool) -> None:
    """Where every test asks the same, a variable that no template uses was surely meant to. Raises `InvalidAt`."""
    first = cases[0]
    tests = [case for case in cases if case.model == first.model]
    if first.model is None or any(case.target.digest != first.target.digest for case in tests):
        return
    # One test alone says little, unless none of its values is sent. A function may turn a value into anything.
    none_sent = not by_code and not any(as_text(value) in first.target.question for value in first.vars.values())
    used = used_names()
    for case in tests:
        for name, value in case.vars.items():
            is_used = plain_name(name) in used or plain_name(name.partition(".")[0]) in used
            if is_used or name in _ONLY_IDENTIFY or name.startswith("__"):
                continue
            if none_sent or value != first.vars.get(name):
                message = f"`{shorten(name)}` reaches neither the prompt nor a check, and every test asks the same"
                hint = "put a placeholder for it in the prompt, or remove the variable"
                raise InvalidAt(Line(case.path, case.line), message, hint)
