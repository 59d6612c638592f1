"""The JavaScript and Python that a config holds or names."""

import json
import re
import textwrap
from functools import lru_cache
from typing import Any

from promptci.checks.promptfoo import Code
from promptci.core.errors import Unanswered
from promptci.suites.origins import blamed_on
from promptci.suites.readers.promptfoo.nodes import RUN_IT_THERE, Loader, Node, code_file
from promptci.workspace import javascript

_IMPORTS = re.compile(r"""^\s*import\b[^(\n]*['"{]|[=(]\s*require\(['"`]|\bawait import\(""", re.M)
_EXPORT = re.compile(r"^export\s+(?=(?:async\s+)?(?:function|const|let|var)\s+(\w+))", re.M)


def in_file(node: Node, loader: Loader, default_name: str, arguments: str = "output, context") -> Code:
    """`default_name` is the Python function to call if none is named. JavaScript is called with `arguments`."""
    if (found := code_file(node.text)) is None or found[1] not in ("py", "js", "cjs", "mjs"):
        raise node.unsupported(f"`{node.text}`, which is neither Python nor plain JavaScript")
    file, extension, name = found
    if extension == "py":
        return Code("python file", f"{file}:{name or default_name}")
    with blamed_on(node.origin):
        source = loader.files.text(loader.files.beside(file))
    source = re.sub(r"^export\s+default\b", "module.exports.default =", re.sub(r"\A#!.*", "", source), flags=re.M)
    exports = "".join(f"exports.{each} = {each};" for each in _EXPORT.findall(source))
    body = f"""const module = {{exports: {{}}}};
        (function (exports) {{ {_EXPORT.sub("", source)}\n;{exports} }})(module.exports);
        const all = module.exports, name = {json.dumps(name)};
        return (name ? all[name] ?? all.default[name] : all.default ?? all)({arguments});"""
    if _IMPORTS.search(source) or javascript.syntax_error(body):
        raise node.unsupported(f"`{file}`, which needs Node")
    return Code("javascript", body)


def check_code(node: Node, language: str, source: str) -> Code:
    """An inline check. One line is an expression, and several are a function's body."""
    if language == "python":
        body = source if "\n" in source else f"return {source}"
        return Code("python", f"def main(output, context):\n{textwrap.indent(body, '    ')}\n")
    return _inline(node, _returning(source.rstrip()))


@lru_cache(maxsize=1024)
def _returning(source: str) -> str:
    if "\n" in source:
        return source
    source = source.strip().rstrip(";")
    if not re.match(r"(const|let|var)\s", source):
        return f"return {source}"
    ends = [found.end() for found in re.finditer(";", source)]
    end = next((end for end in reversed(ends) if not javascript.syntax_error(source[:end])), None)
    return source if end is None else f"{source[:end]} return {source[end:]}"


def transform_code(node: Node, loader: Loader) -> Code:
    if node.text.startswith("file://"):
        return in_file(node, loader, "get_transform")
    return _inline(node, node.text if "\n" in node.text else f"return {node.text}")


def _inline(node: Node, body: str) -> Code:
    if "(" in body and _IMPORTS.search(body):
        raise node.unsupported("JavaScript that imports a module")
    return Code("javascript", body)


def call_now(code: Code, node: Node, loader: Loader, *arguments: Any) -> Any:
    """For code that makes prompts, variables or tests, and so runs as the config is read."""
    try:
        with blamed_on(node.origin):
            if code.language == "javascript":
                return javascript.run(code.text, *arguments)
            return javascript.plain(loader.files.function(code.text).call_now(*arguments))
    except (javascript.Threw, Unanswered) as error:
        raise node.fault(f"this code failed: {error}", f"mend it, or {RUN_IT_THERE}") from None
