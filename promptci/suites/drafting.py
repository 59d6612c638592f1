"""The text of a first suite for a prompt file, and how that file takes its inputs."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import jinja2
import yaml
from jinja2 import meta, nodes
from msgspec import Struct

from promptci.suites.description import Script, Syntax, Turn
from promptci.suites.formatting import compile_format
from promptci.suites.prompt_files import parse_prompt_file, system_text
from promptci.support.problems import Invalid

_INPUT = "input"
_MAX_TOKENS = 4096


class Shape(Struct, frozen=True):
    """How a suite sends one prompt file."""

    keys: dict[str, Any]
    """The suite's keys that say so."""
    variables: list[str]
    structured: set[str]
    """The variables that the template looks inside, so their values are not text."""
    unfilled: list[str]
    """What looks like a placeholder, and is sent as it is."""


class DraftCheck(Struct, frozen=True):
    instruction: str
    written: Any


class DraftTest(Struct, frozen=True):
    name: str
    vars: Mapping[str, Any]
    checks: Sequence[DraftCheck] = ()


def shape_of(path: str, text: str, suite: str) -> Shape:
    """A file with no placeholder is a system prompt, and each test is a user's message. Raises `UsageError`."""
    file = parse_prompt_file(path, text)
    parts = [file.body] if isinstance(file.body, str) else list(map(_template, file.body))
    syntax, names, structured = _placeholders("\n".join(parts))
    is_system = False
    with suppress(Invalid):
        system_text(file, path)
        is_system = not names or not isinstance(file.body, str) or "system" in posixpath.basename(path).lower()
    keys: dict[str, Any] = {"template": syntax}
    keys["system_file" if is_system else "prompt_file"] = posixpath.relpath(path, posixpath.dirname(suite) or ".")
    if is_system:
        keys["prompt"] = f"{{{_INPUT}}}" if syntax == "format" else f"{{{{ {_INPUT} }}}}"
        names.add(_INPUT)
    keys |= {} if file.max_tokens else {"max_tokens": _MAX_TOKENS}
    others = re.findall(r"(?<!\{)\$?\{[a-zA-Z_]\w*\}", text) if syntax == "jinja" else []
    return Shape(keys, sorted(names), structured, list(dict.fromkeys(others)))


def _template(turn: object) -> str:
    return turn.content if isinstance(turn, Turn) else turn.template if isinstance(turn, Script) else ""


def _placeholders(text: str) -> tuple[Syntax, set[str], set[str]]:
    with suppress(jinja2.TemplateError):
        tree = jinja2.Environment(comment_start_string="\0").parse(text)
        if names := meta.find_undeclared_variables(tree):
            inside = [each.node for each in tree.find_all((nodes.Getattr, nodes.Getitem))]  # type: ignore[attr-defined]
            inside += [loop.iter for loop in tree.find_all(nodes.For)]
            return "jinja", names, {each.name for each in inside if isinstance(each, nodes.Name)} & names
    with suppress(Invalid):
        if (names := compile_format(text)[1]) or "{{" in text:
            return "format", names, set(re.findall(r"\{(\w+)[.[]", text)) & names
    return "jinja", set(), set()


def suite_text(heading: str, keys: Mapping[str, Any], tests: Sequence[DraftTest]) -> str:
    """A check that every test has is written once. With no check at all, the suite only shows its answers."""
    shared = [check for check in tests[0].checks if all(check in test.checks for test in tests)]
    gate = {} if any(test.checks for test in tests) else {"gate": "none"}
    lines = [*map(_comment, heading.split("\n")), *_yaml({**keys, **gate}), *_checks(shared), "tests:"]
    for test in tests:
        own = _checks([check for check in test.checks if check not in shared])
        lines += _indented([*_yaml([{"name": test.name, "vars": dict(test.vars)}]), *_indented(own)])
    return "\n".join([*lines, ""])


def _checks(checks: Sequence[DraftCheck]) -> list[str]:
    lines = [line for check in checks for line in (_comment(check.instruction), *_yaml([check.written]))]
    return ["assert:", *_indented(lines)] if lines else []


def _comment(text: str) -> str:
    return "# " + " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _indented(lines: Sequence[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Text of several lines stays readable, unless it holds a line break that only YAML knows."""
        style = '"' if re.search("[\x85\u2028\u2029]", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _yaml(data: Any) -> list[str]:
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return text.replace("\n...\n", "\n").removesuffix("\n").split("\n")
