"""Which of the repo's files a Python file depends on, read from the source so that no checkout is needed."""

import ast
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from promptci.support.digest import digest, digest_bytes
from promptci.support.problems import Invalid
from promptci.support.tree import Tree, beside

_FOLDER = re.compile(r"(\.\.?/)*\w[\w./-]*")


class Imports:
    """In doubt, a file counts. An extra one only reruns cases from the cache, but a missed one hides a change."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read: dict[str, tuple[str, set[str]]] = {}

    def digest(self, path: str) -> str:
        """A digest of the file, the modules that it imports at any depth, and the files that their strings name."""
        found: dict[str, str] = {}
        waiting = [path]
        while waiting:
            if (file := waiting.pop()) not in found:
                found[file], used = self._scan(file)
                waiting += used
        # Paths are left out of the digest, so that moving a folder does not count as a change.
        return digest(found[path], sorted(found.values()))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._tree.paths:
            paths[posixpath.basename(path)].append(path)
        return paths

    def _scan(self, path: str) -> tuple[str, set[str]]:
        if path not in self._read:
            try:
                content = self._tree.read(path)
            except Invalid:
                content = b""
            used = set(self._used_by(path, content)) if path.endswith(".py") else set()
            self._read[path] = digest_bytes(content.replace(b"\r\n", b"\n")), used
        return self._read[path]

    def _used_by(self, path: str, source: bytes) -> Iterator[str]:
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.walk(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError):
            return
        package = beside(path, "../__init__.py" if path.endswith("/__init__.py") else "__init__.py")
        if package in self._tree.paths:
            yield package
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._modules(path, 0, alias.name)
            elif isinstance(node, ast.ImportFrom):
                for name in ("", *(alias.name for alias in node.names)):
                    yield from self._modules(path, node.level, f"{node.module or ''}.{name}".strip("."))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 200:
                named = self._ending_in(posixpath.normpath(node.value).replace("../", "").lstrip("/"))
                yield from named or self._data_in(path, node.value)
                if "." in node.value:  # As in `import_module("app.rules")`.
                    yield from self._modules(path, 0, node.value)

    def _data_in(self, path: str, text: str) -> list[str]:
        """For a path that is completed at run time, as in `f"expected/{name}.txt"`: every data file in its folder."""
        folder = text.rpartition("/")[0] or text
        if not _FOLDER.fullmatch(folder):
            return []
        return [file for file in self._tree.glob(f"{beside(path, folder)}/**") if not file.endswith(".py")]

    def _modules(self, importer: str, level: int, module: str) -> Iterator[str]:
        stem = module.replace(".", "/") or "."
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            if level == 0:
                yield from self._ending_in(file)
            elif (path := beside(importer, "../" * (level - 1) + file)) in self._tree.paths:
                yield path

    def _ending_in(self, tail: str) -> list[str]:
        return [path for path in self._by_name.get(posixpath.basename(tail), ()) if f"/{path}".endswith(f"/{tail}")]
