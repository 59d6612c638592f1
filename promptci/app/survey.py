"""What a repo holds before it is set up: tests, prompt files, and code that calls a model."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from promptci.suites.discovery import is_another_tools, other_suites, own_suites
from promptci.support.problems import Invalid
from promptci.support.tree import Tree

CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rb", ".java", ".kt", ".cs", ".php", ".rs")
_TEXT = (".txt", ".md", ".j2", ".jinja", ".jinja2", ".tmpl", ".hbs", ".mustache", ".xml", ".yaml", ".yml", ".json")
_ALWAYS_A_PROMPT = (".prompt", ".prompty", "/skill.md")
_PROMPT_FOLDER = re.compile(r"(?:.*?/)??(?:[\w-]*[_-])?prompts?(?:[_-]?templates)?/", re.I)
_PROMPT_NAME = re.compile(r"prompt(?!ci|foo)[^/]*$", re.I)
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|node_modules|vendor|venv|site-packages|dist|build|docs?|tests?|__tests__|fixtures)/"
    r"|(^|/)(test_|readme)[^/]*$|[._](test|spec)\.\w+$",
    re.I,
)
_SDK_CALL = re.compile(
    rb"\.(?:messages|completions|responses)\.(?:create|parse|stream)\(|\bChat(?:OpenAI|Anthropic)\("
    rb"|\.generate_?[cC]ontent\(|\blitellm\.a?completion\(|\b(?:generate|stream)(?:Text|Object)\("
    rb"|api\.anthropic\.com|/chat/completions"
)
_MODEL_ID = re.compile(rb"""["'](claude-[a-z\d.-]+|gpt-\d[a-z\d.-]*)["']""")


class Survey(Struct, frozen=True):
    own_suites: list[str]
    other_suites: list[str]
    prompt_files: list[str]
    callers: list[str]
    """Code that calls a model."""
    models: list[str]
    """The ids that code names, the commonest first."""


def survey(tree: Tree) -> Survey:
    """It goes by names and patterns, so it is a first guess for the user to correct."""
    own = sorted(own_suites(tree))
    # There is time here to open each YAML file, and so to find a promptfoo config whatever it is called.
    by_keys = [path for path in tree.paths if path.endswith((".yaml", ".yml")) and is_another_tools(tree, path)]
    others = sorted({*other_suites(tree), *by_keys}.difference(own))
    files = sorted(path for path in set(tree.paths) - {*own, *others} if not _NOT_THE_PRODUCT.search(path))
    callers, models = [], Counter[str]()
    for path in files:
        with suppress(Invalid):
            code = tree.read(path) if path.endswith(CODE) else b""
            callers += [path] if _SDK_CALL.search(code) else []
            models.update(name.decode() for name in _MODEL_ID.findall(code))
    return Survey(own, others, list(filter(_is_prompt, files)), callers, [name for name, _ in models.most_common()])


def _is_prompt(path: str) -> bool:
    name = f"/{path.lower()}"
    by_name = _PROMPT_FOLDER.match(path) or _PROMPT_NAME.search(path)
    return name.endswith(_ALWAYS_A_PROMPT) or bool(by_name and name.endswith(_TEXT + CODE) and "/__init__." not in name)


def as_globs(paths: Iterable[str]) -> list[str]:
    """A folder of prompts becomes a glob for each kind of file in it, so that new ones are noticed too."""
    globs = (
        f"{at[0]}**/*{posixpath.splitext(path)[1]}" if (at := _PROMPT_FOLDER.match(path)) else path for path in paths
    )
    return list(dict.fromkeys(globs))
