"""YAML to plain data, with scalars as they were typed and a way back to every position."""

from collections.abc import Iterator
from typing import Any

import yaml
from yaml import AliasEvent, CSafeLoader, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from promptci.errors import Invalid, KeyPath, Place, Problem, UsageError
from promptci.values import read_scalar

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 5_000_000


class Block(dict[str, Any]):
    """A mapping that knows its first line."""

    __slots__ = ("line",)
    line: int


class Document:
    """Only the lines of mappings are kept. Other positions are worked out when an error needs them."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self._text = text
        self._lines: list[str] | None = None
        self._root: yaml.Node | None = None
        try:
            self.data = _Builder(CSafeLoader(text)).document()
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            place = self.place(mark.line + 1, mark.column + 1) if mark else Place(path)
            message = ", ".join(part for part in (error.context, error.problem) if part)
            raise UsageError(Problem(f"invalid YAML: {message}", error.note or _hint(place.source), place)) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            problem = Problem(f"invalid YAML: {error.reason}", "remove that character", self.place(line, 1))
            raise UsageError(problem) from None

    def place(self, line: int, column: int) -> Place:
        self._lines = self._lines or self._text.split("\n")
        return Place(self.path, line, column, self._lines[line - 1] if line <= len(self._lines) else "")

    def locate(self, at: KeyPath) -> Place:
        """The place of the last key or item along `at` that is really in the file."""
        node = self._root = self._root or yaml.compose(self._text, CSafeLoader)
        if node is None:
            return Place(self.path, 1, 1)
        mark = node.start_mark
        for step in at:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                mark = node.start_mark
            elif isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == step]):
                mark, node = pairs[0][0].start_mark, pairs[0][1]
        return self.place(mark.line + 1, mark.column + 1)

    def problem(self, fault: Invalid, at: KeyPath = ()) -> Problem:
        return Problem(fault.message, fault.hint, self.locate((*at, *fault.at)))


def _hint(line: str) -> str:
    if "\t" in line:
        return "indent with spaces, not tabs"
    return "check the indentation, and put quotes around text that holds `: ` or starts with a symbol"


def _fault(event: Any, message: str, hint: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark, note=hint)


class _Builder:
    """Builds from the parser's events: a tree of nodes would take ten times the memory."""

    def __init__(self, loader: Any) -> None:
        self._next = loader.get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0
        self._plain: dict[str, Any] = {}

    def document(self) -> Any:
        found: list[Any] = []
        for event in self._until(yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) != "":
                if found:
                    raise _fault(event, "the file holds a second document", "put each in a file of its own")
                found.append(value)
        return found[0] if found else None

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := self._next()) is not end:
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event)
        first = self._values
        self._values += 1
        value: Any
        if kind is ScalarEvent:
            value = event.value
            if event.implicit[0]:
                if value not in self._plain:
                    self._plain[value] = read_scalar(value)
                value = self._plain[value]
            elif event.tag and not event.tag.startswith("tag:yaml.org"):
                raise _fault(event, f"unknown tag `{event.tag}`", "if it is text, put it in quotes")
        elif depth == MAX_DEPTH:
            raise _fault(event, f"nested more than {MAX_DEPTH} levels deep", "flatten it")
        elif kind is MappingStartEvent:
            value = self._mapping(event, depth + 1)
        else:
            value = [self._value(item, depth + 1) for item in self._until(SequenceEndEvent)]
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - first
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _fault(event, f"no anchor `&{event.anchor}` ends before this", "if it is text, put it in quotes")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _fault(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", "nest fewer aliases")
        return value

    def _mapping(self, start: Any, depth: int) -> Block:
        block = Block()
        block.line = start.start_mark.line + 1
        merged: list[Any] = []
        for event in self._until(MappingEndEvent):
            if type(event) is not ScalarEvent:
                raise _fault(event, "a key must be plain text", "put quotes around text that starts with `{{`")
            key, value = event.value, self._value(self._next(), depth)
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(other, dict) for other in merged):
                    raise _fault(event, "`<<` takes a mapping or a list of mappings", "write `<<: *anchor`")
            elif key in block:
                raise _fault(event, f"the key `{key}` appears twice", "remove one, or start a new item with `- `")
            else:
                block[key] = value
        for other in merged:
            block.update({key: value for key, value in other.items() if key not in block})
        return block
