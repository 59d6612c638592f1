"""A config's values with their places, and the `$ref` pointers and `file://` paths among them."""

import re
from collections.abc import Collection, Iterator
from typing import Any, cast

from msgspec import Struct

from promptci.suites.files import Files
from promptci.suites.origins import InvalidAt, Key, Origin, blamed_on
from promptci.support.limits import MAX_DEPTH, MAX_VALUES
from promptci.support.problems import Invalid
from promptci.support.tree import beside
from promptci.support.values import Bare, typed
from promptci.support.yaml_reader import Document
from promptci.workspace.javascript import parse, plain

RUN_IT_THERE = "run promptfoo itself as a `test_command`"
DATA_FILES = (".json", ".yaml", ".yml")
_CODE = re.compile(r"(?:file://)?(.*\.(py|[cm]?[jt]s|rb|go))(?::([\w.]+))?")


class Node(Struct, frozen=True, gc=False):
    value: Any
    origin: Origin

    def __getitem__(self, key: str) -> "Node":
        """Its value is None if the key is missing. Raises `Invalid` unless this is a mapping, or is missing too."""
        return Node(self.mapping.get(key), self.origin.under(key))

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def mapping(self) -> dict[str, Any]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.fault("this should be a mapping of keys to values", "correct it")
        return self.value or {}

    @property
    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.fault("this should be text", "put it in quotes")
        return self.value

    @property
    def number(self) -> float | None:
        if self.value is not None and (type(self.value) not in (int, float) or abs(self.value) > 1e15):
            raise self.fault("this should be a number", "correct it")
        return cast(float | None, self.value)

    def items(self) -> Iterator["Node"]:
        """One value alone counts as a list of one."""
        if isinstance(self.value, list):
            yield from (Node(item, self.origin.under(index)) for index, item in enumerate(self.value))
        elif self.value is not None:
            yield self

    def fault(self, message: str, hint: str) -> InvalidAt:
        return InvalidAt(self.origin, message, hint)

    def unsupported(self, what: str, hint: str = RUN_IT_THERE) -> InvalidAt:
        return self.fault(f"promptci cannot run {what}", hint)


def code_file(written: str) -> tuple[str, str, str | None] | None:
    """The path, its extension and the function's name, if it names a file of code."""
    found = _CODE.fullmatch(written)
    return (found[1], found[2], found[3]) if found else None


class Loader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._documents: dict[str, Document] = {}
        self._said: set[str] = set()
        self._values = 0

    def notice(self, node: Node, text: str) -> None:
        """Once for each text, at the first place that it is true of."""
        if text not in self._said:
            self._said.add(text)
            self.files.notice(f"{node.origin.path}:{node.origin.line}: {text}")

    def check_keys(self, node: Node, known: Collection[str], refused: Collection[str] = ()) -> None:
        for key, value in node.mapping.items():
            if key in refused and value:
                raise node[key].unsupported(f"promptfoo's `{key}`")
            if key not in known and key not in refused:
                self.notice(node[key], f"`{key}` means nothing to promptfoo here, and is ignored.")

    def paths(self, node: Node, beside_file: str | None = None) -> list[str]:
        """The files that a path or glob stands for."""
        written = node.text.removeprefix("file://")
        if "://" in written or "{{" in written:
            raise node.unsupported(f"`{written}`, which is not a file of this repository", "commit a copy, and name it")
        with blamed_on(node.origin):
            return self.files.matching(beside(beside_file or self.files.suite, written))

    def document(self, path: str) -> Node:
        """A YAML or JSON file, with its pointers followed."""
        document = self._document(path)
        return Node(self._followed(document.data, document, 0), Key(document))

    def _document(self, path: str) -> Document:
        if path not in self._documents:
            is_json = path.endswith(".json")  # YAML's parser gives it lines, but refuses some of JSON's escapes.
            text = self.files.text(path)
            self._documents[path] = Document(path, re.sub(r"\\u[dD]", "__d", text) if is_json else text)
            if is_json and re.search(r"\\u[dD]", text):
                self._documents[path].data = self.files.data(path)
        return self._documents[path]

    def _followed(self, value: Any, document: Document, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH or self._values > 2 * MAX_VALUES:
            raise Invalid(f"the `$ref` pointers in `{document.path}` never end, or give too much", "use fewer")
        if isinstance(value, list):
            return [self._followed(item, document, depth + 1) for item in value]
        if not isinstance(value, dict):
            return plain(typed(value)) if isinstance(value, Bare | float) else value
        own = {key: self._followed(item, document, depth + 1) for key, item in value.items()}
        if not isinstance(pointer := own.get("$ref"), str) or re.match(r"#(/\$defs/|$)", pointer):
            return own
        file, _, steps = pointer.removeprefix("file://").partition("#")
        home = self._document(beside(document.path, file)) if file else document
        target = home.data
        try:
            for step in steps.split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/")]
        except (LookupError, TypeError, ValueError):
            return own  # It may point into the JSON Schema that it is part of. Elsewhere, its reader refuses it.
        target = self._followed(target, home, depth + 1)
        del own["$ref"]
        return target | own if isinstance(target, dict) else target

    def with_files(self, node: Node) -> Node:
        """With each `file://` path replaced by the file's content, except in variables and for code."""

        def loaded(value: Any) -> Any:
            if isinstance(value, list):
                return [loaded(item) for item in value]
            if isinstance(value, dict):
                return {key: item if key == "vars" else loaded(item) for key, item in value.items()}
            if not isinstance(value, str) or not value.startswith("file://") or code_file(value):
                return value
            if "*" in value or value.endswith(".csv"):
                raise node.unsupported(f"`{value}` in this place", "name one YAML, JSON or text file")
            [path] = self.paths(Node(value, node.origin))
            return self.data(path) if path.endswith(DATA_FILES) else self.files.text(path)

        with blamed_on(node.origin):
            return Node(loaded(node.value), node.origin)

    def data(self, path: str) -> Any:
        """A YAML or JSON file as it stands."""
        if not path.endswith(".json"):
            return plain(typed(self._document(path).data))
        try:
            return parse(self.files.text(path))
        except ValueError as error:
            raise Invalid(f"`{path}` is not JSON: {error}", "correct it") from None
