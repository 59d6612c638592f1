"""The values of an `enum` in a JSON Schema or an OpenAPI file."""

import json
from typing import Any
from urllib.parse import unquote

import yaml

from promptci.support.problems import suggest
from promptci.support.values import as_typed

MAX_DEPTH = 32


class UnreadableType(Exception):
    """The type is missing, or it is not a fixed set of values."""

    def __init__(self, message: str, path: str, line: int = 1) -> None:
        super().__init__(message)
        self.path, self.line = path, line


def schema_values(path: str, text: str, name: str) -> list[str]:
    """`name` is a JSON Pointer, a definition or property (`Brief.tone`), or empty for the whole schema."""
    try:
        # This loader leaves `no` and `1.10` as text, which is how a prompt would list them.
        root = json.loads(text) if path.endswith(".json") else yaml.load(text, yaml.CBaseLoader)
    except json.JSONDecodeError as error:
        raise UnreadableType(f"invalid JSON: {error.msg}", path, error.lineno) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UnreadableType(f"invalid YAML: {error.problem}", path, line) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UnreadableType(f"it cannot be parsed: {error}", path) from None
    schema = _Schema(path, root)
    return schema.values(schema.at(name) if name.startswith("/") else schema.named(name))


def _words(values: list[Any]) -> list[str]:
    """The values as text. Lists and mappings are left out, since a prompt cannot offer one as a choice."""
    return [str(as_typed(value)) for value in values if not isinstance(value, list | dict)]


class _Schema:
    def __init__(self, path: str, root: Any) -> None:
        self._path, self._root = path, root
        self._known: dict[int, list[str]] = {}

    def at(self, pointer: str) -> Any:
        node = self._root
        for step in pointer.split("/")[1:]:
            members = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
            node = self._member(members, unquote(step).replace("~1", "/").replace("~0", "~"))
        return node

    def named(self, name: str) -> Any:
        node = self._root
        for step in name.split(".") if name else ():
            node = self._followed(node)
            node = self._followed(node.get("items", node))
            groups = [node.get(key) for key in ("properties", "definitions", "$defs")]
            groups.append(self._followed(node.get("components", {})).get("schemas"))
            members = {key: item for group in groups if isinstance(group, dict) for key, item in group.items()}
            node = self._member(
                {node["title"]: node} | members if isinstance(node.get("title"), str) else members, step
            )
        return node

    def values(self, node: Any, depth: int = 0) -> list[str]:
        """Each schema is read once, however many others refer to it."""
        node = self._followed(node)
        if id(node) not in self._known:
            self._known[id(node)] = list(dict.fromkeys(self._values(node, depth)))
        return self._known[id(node)]

    def _values(self, node: dict[str, Any], depth: int) -> list[str]:
        if isinstance(node.get("enum"), list):
            return _words(node["enum"])
        if "const" in node or node.get("type") == "null":
            return _words([node.get("const")])
        options, required = node.get("anyOf") or node.get("oneOf"), node.get("allOf")
        if depth < MAX_DEPTH:
            if isinstance(options, list):
                return [value for option in options for value in self.values(option, depth + 1)]
            if isinstance(required, list) and required:
                first, *others = (self.values(part, depth + 1) for part in required)
                shared = set(first).intersection(*others)
                return [value for value in first if value in shared]
            if "items" in node:
                return self.values(node["items"], depth + 1)
        raise UnreadableType("it has no `enum`", self._path)

    def _member(self, members: Any, key: str) -> Any:
        known = members if isinstance(members, dict) else {}
        if key not in known:
            raise UnreadableType(f"there is no `{key}`; {suggest(key, known)}".removesuffix("; "), self._path)
        return known[key]

    def _followed(self, node: Any) -> dict[str, Any]:
        for _ in range(MAX_DEPTH):
            if not isinstance(node, dict) or not isinstance(node.get("$ref", ""), str):
                raise UnreadableType("it is not a schema", self._path)
            if "$ref" not in node or "enum" in node:
                return node
            if not node["$ref"].startswith("#"):
                raise UnreadableType(f"`{node['$ref']}` is in another file; name that file instead", self._path)
            node = self.at(node["$ref"])
        raise UnreadableType("its `$ref` goes in a circle", self._path)
