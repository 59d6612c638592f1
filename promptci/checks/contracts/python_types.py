"""The values of a `Literal` or an `Enum`, read from the source. Nothing is imported or run."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from promptci.checks.contracts.schema_types import UnreadableType
from promptci.support.problems import Invalid, suggest
from promptci.support.tree import Tree, read_text
from promptci.support.values import as_typed

_UNIONS = {"Literal", "Union", "Optional"}
_WRAPPERS = {"Annotated", "Final", "ClassVar", "Required", "NotRequired", "ReadOnly", "Mapped"}
_WRAPPERS |= {"list", "List", "set", "Set", "frozenset", "FrozenSet", "Sequence"}
_ENUMS = {"Enum", "StrEnum", "IntEnum", "TextChoices", "IntegerChoices"}


@dataclass(frozen=True)
class _Code:
    """A node of a syntax tree, with the file in which its names are to be looked up."""

    path: str
    node: ast.AST

    def part(self, node: ast.AST) -> "_Code":
        return _Code(self.path, node)

    def fault(self, message: str) -> UnreadableType:
        return UnreadableType(message, self.path, getattr(self.node, "lineno", 1))


def python_values(tree: Tree, path: str, name: str) -> list[str]:
    """`name` is an alias, an enum, or a class's field such as `Brief.tone`."""
    reader = _Reader(tree)
    try:
        code = reader.module(path)
        for step in name.split("."):
            code = reader.member(code, step)
        return reader.values(code)
    except RecursionError:
        raise UnreadableType("it is defined in terms of itself", path) from None
    except ValueError as error:
        raise UnreadableType(str(error), path) from None


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._modules: dict[str, _Code] = {}
        # Cached: a chain of types that each use the next one twice would otherwise take exponential time.
        self._bindings = cache(_bindings)
        self.values = cache(self._values)
        self._lineage = cache(self._find_lineage)
        self._enum_members = cache(self._find_enum_members)

    def module(self, path: str) -> _Code:
        if path not in self._modules:
            try:
                # Python 3.11 cannot parse `type Tone = ...`, and the plain assignment has the same values.
                source = re.sub(r"(?m)^([ \t]*)type +(?=\w+ *=)", r"\1", read_text(self._tree, path))
                with warnings.catch_warnings(action="ignore"):
                    self._modules[path] = _Code(path, ast.parse(source))
            except (SyntaxError, ValueError, MemoryError, Invalid) as error:
                message = f"Python 3.{sys.version_info.minor} cannot parse the file: {getattr(error, 'msg', error)}"
                raise UnreadableType(message, path, getattr(error, "lineno", None) or 1) from None
        return self._modules[path]

    def member(self, owner: _Code, name: str) -> _Code:
        owner = self._defined(owner)
        if not isinstance(owner.node, ast.Module | ast.ClassDef):
            raise owner.fault(f"`{ast.unparse(owner.node)}` is not a class, so it has no `{name}`")
        scopes = self._lineage(owner)
        for scope in scopes:
            if (node := self._bindings(scope.node).get(name)) is None:
                continue
            if isinstance(node, ast.Import | ast.ImportFrom):
                return self._imported(scope.part(node), name)
            if self._enum_kind(scope):
                return scope.part(ast.Constant(self._enum_members(scope).get(name)))
            if isinstance(node, ast.AnnAssign):
                is_field = isinstance(scope.node, ast.ClassDef)
                return scope.part(node.annotation if is_field or node.value is None else node.value)
            return scope.part(node.value if isinstance(node, ast.Assign) else node)
        hint = suggest(name, {known for scope in scopes for known in self._bindings(scope.node)})
        raise owner.fault(f"there is no `{name}` in {getattr(owner.node, 'name', owner.path)}; {hint}".rstrip("; "))

    def _values(self, code: _Code, literal: bool = False) -> list[str]:
        """Inside a `Literal` a string is a value. Elsewhere it is a type in quotes."""
        code = self._defined(code)
        match code.node:
            case ast.Constant(str(text)) if not literal:
                try:
                    quoted = ast.parse(text.strip(), mode="eval").body
                except SyntaxError:
                    pass
                else:
                    return self.values(code.part(ast.increment_lineno(quoted, getattr(code.node, "lineno", 1) - 1)))
            case ast.Constant(value) if literal or value is None:
                return [str(as_typed(value))]
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))) if literal:
                return [str(-number)]
            case ast.BinOp(left, ast.BitOr(), right):
                return self._all_values(code, (left, right), literal)
            case ast.Tuple(items) | ast.List(items) if literal:
                return self._all_values(code, items, literal)
            case ast.Starred(items_of):
                return self.values(code.part(items_of), literal)
            case ast.Subscript(head, inside) if (kind := self._library_name(code.part(head))) in _UNIONS | _WRAPPERS:
                items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return self._all_values(code, items if kind in _UNIONS else items[:1], kind == "Literal")
            case _ if self._enum_kind(code):
                return [str(as_typed(value)) for value in self._enum_members(code).values()]
        shown = getattr(code.node, "name", None) or ast.unparse(code.node)[:80]
        raise code.fault(f"`{shown}` is not a `Literal` or an `Enum`")

    def _all_values(self, code: _Code, nodes: Iterable[ast.AST], literal: bool) -> list[str]:
        return list(dict.fromkeys(value for node in nodes for value in self.values(code.part(node), literal)))

    def _defined(self, code: _Code) -> _Code:
        """Follow a name to its definition. One that the file does not define, such as `str`, is returned as it is."""
        match code.node:
            case ast.Name(name) if name in self._bindings(self.module(code.path).node):
                return self._defined(self.member(self.module(code.path), name))
            case ast.Attribute(owner, name):
                return self._defined(self.member(code.part(owner), name))
        return code

    def _library_name(self, code: _Code) -> str:
        """`Literal` for `Literal`, `t.Literal`, and `L` after `import Literal as L`."""
        name = getattr(code.node, "attr", None) or getattr(code.node, "id", "")
        binding = self._bindings(self.module(code.path).node).get(name)
        aliases = binding.names if isinstance(binding, ast.ImportFrom) else []
        return next((alias.name for alias in aliases if alias.asname == name), name)

    def _imported(self, code: _Code, name: str) -> _Code:
        statement = code.node
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        original = next(alias.name for alias in statement.names if (alias.asname or alias.name) == name)
        package, level = getattr(statement, "module", None) or "", getattr(statement, "level", 0)
        folders = list(PurePosixPath(code.path).parents)
        for folder in folders[level - 1 : level] if level else [*folders, PurePosixPath("src")]:
            if whole := self._module_at(folder, f"{package}.{original}"):
                return whole
            if isinstance(statement, ast.ImportFrom) and (holder := self._module_at(folder, package)):
                return self.member(holder, original)
        raise code.fault(f"`{name}` is imported from outside the repository")

    def _module_at(self, folder: PurePosixPath, dotted: str) -> _Code | None:
        stem = folder.joinpath(*dotted.split("."))
        paths = (posixpath.normpath(f"{stem}{ending}") for ending in (".py", "/__init__.py"))
        return next((self.module(path) for path in paths if path in self._tree.paths), None)

    def _find_lineage(self, code: _Code) -> list[_Code]:
        """A class, then those of its bases that are in the repository."""
        lineage = [code]
        for base in getattr(code.node, "bases", ()):
            try:
                parent = self._defined(code.part(base))
            except UnreadableType:
                continue
            if isinstance(parent.node, ast.ClassDef) and parent != code:
                lineage += self._lineage(parent)
        return list(dict.fromkeys(lineage))

    def _enum_kind(self, code: _Code) -> str | None:
        if isinstance(code.node, ast.Call):
            bases = [code.part(code.node.func)] if len(code.node.args) == 2 else []
        else:
            bases = [owner.part(base) for owner in self._lineage(code) for base in getattr(owner.node, "bases", ())]
        return next((name for name in map(self._library_name, bases) if name in _ENUMS), None)

    def _find_enum_members(self, code: _Code) -> dict[str, Any]:
        kind = self._enum_kind(code)
        members: dict[str, Any] = {}
        highest: int | None = None
        for name, value in _written_members(code):
            if value is None or (isinstance(value, ast.Call) and self._library_name(code.part(value.func)) == "auto"):
                if any("_generate_next_value_" in self._bindings(owner.node) for owner in self._lineage(code)):
                    raise code.fault("its values are computed by `_generate_next_value_`; write them out")
                number = (highest or 0) + 1
                members[name] = name.lower() if kind == "StrEnum" else name if kind == "TextChoices" else number
            elif isinstance(value, ast.Name) and value.id in members:
                members[name] = members[value.id]
            else:
                # With a tuple, as in Django's `CALM = "calm", "Calm"`, the first item is the value.
                first = code.part(value.elts[0] if isinstance(value, ast.Tuple) and value.elts else value)
                try:
                    members[name] = ast.literal_eval(self._defined(first).node)
                except (ValueError, TypeError):
                    raise first.fault(f"the value of `{name}` is computed; write it out") from None
            if isinstance(member := members[name], int):
                highest = member if highest is None else max(highest, member)
        return members


def _written_members(code: _Code) -> Iterator[tuple[str, ast.expr | None]]:
    """An enum's names and values. None stands for `auto()`."""
    if not isinstance(code.node, ast.Call):
        for name, node in _bindings(code.node).items():
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and not name.startswith("_"):
                yield name, node.value
        return
    try:
        written = ast.literal_eval(code.node.args[1])
        written = written.replace(",", " ").split() if isinstance(written, str) else written
        for item in written.items() if isinstance(written, dict) else written:
            yield (item, None) if isinstance(item, str) else (item[0], ast.Constant(item[1]))
    except (ValueError, TypeError, IndexError):
        raise code.fault("its members are computed; write them out") from None


def _bindings(scope: ast.AST) -> dict[str, ast.stmt]:
    """The statement that last sets each name in a module or a class, `if` and `try` blocks included."""
    names: dict[str, ast.stmt] = {}
    for node in (*getattr(scope, "body", ()), *getattr(scope, "orelse", ())):
        match node:
            case ast.Assign(targets):
                names |= {target.id: node for target in targets if isinstance(target, ast.Name)}
            case ast.AnnAssign(ast.Name(name)) | ast.ClassDef(name) | ast.FunctionDef(name):
                names[name] = node
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                names |= {alias.asname or alias.name: node for alias in aliases}
            case ast.If() | ast.Try():
                names |= _bindings(node)
    return names
