"""YAML to plain data, keeping each scalar's spelling and the line and column of each key and item."""

import re
import sys
from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, CSafeLoader, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from promptci.support.limits import MAX_ALIASED_CHARACTERS, MAX_DEPTH, MAX_VALUES
from promptci.support.problems import Invalid, KeyPath, Place, Problem, UsageError
from promptci.support.values import read_scalar

_COLUMN_BITS = 32
_OVERHEAD_PER_VALUE = 20
"""Characters that each key or item counts for, beside its text, when the size of an alias is measured."""


class Block(dict[str, Any]):
    """A mapping, with the position of each key. Line and column are packed into one number, to save memory."""

    __slots__ = ("positions",)
    positions: list[int]


class Items(list[Any]):
    """A list, with the position of each item."""

    __slots__ = ("positions",)
    positions: list[int]


class Document:
    def __init__(self, path: str, text: str) -> None:
        """Raises `UsageError` if it does not parse."""
        self.path = path
        self.text = text
        self._lines: list[str] | None = None
        try:
            self.data = _Builder(text).document()
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            place = self.place(mark.line + 1, mark.column + 1) if mark else Place(path)
            if error.note:
                raise UsageError(Problem(str(error.problem), error.note, place)) from None
            message = ", ".join(part for part in (error.context, error.problem) if part)
            # The parser often notices a fault one line late.
            if "\xa0" in (before := self.place(max(place.line - 1, 1), 1)).source and "\xa0" not in place.source:
                place = before
            raise UsageError(Problem(f"invalid YAML: {message}", _hint(message, place.source), place)) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            problem = Problem(f"invalid YAML: {error.reason}", "remove that character", self.place(line, 1))
            raise UsageError(problem) from None

    def place(self, line: int, column: int) -> Place:
        self._lines = self._lines or self.text.split("\n")
        return Place(self.path, line, column, self._lines[line - 1] if line <= len(self._lines) else "")

    def position(self, at: KeyPath) -> tuple[int, int]:
        """The line and column of the last key or item along `at` that is really in the file."""
        value, position = self.data, 0
        for step in at:
            if isinstance(value, Items) and isinstance(step, int) and step < len(value):
                value, position = value[step], value.positions[step]
            elif isinstance(value, Block) and isinstance(step, str) and step in value:
                value, position = value[step], value.positions[list(value).index(step)]
        line, column = divmod(position, 1 << _COLUMN_BITS)
        return line + 1, column + 1

    def locate(self, at: KeyPath) -> Place:
        return self.place(*self.position(at))

    def problem(self, fault: Invalid, at: KeyPath = ()) -> Problem:
        return Problem(fault.message, fault.hint, self.locate((*at, *fault.at)))


def _hint(message: str, line: str) -> str:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "resolve the merge conflict"
    if line.startswith("```"):
        return "remove the Markdown fence around the file"
    if "\xa0" in line:
        return "this line holds a non-breaking space, as text copied from a page may: type a plain one"
    if "escape" in message:
        return "use single quotes around text that holds a backslash"
    if "\t" in line:
        return "indent with spaces, not tabs"
    return "check the indentation, and put quotes around text that holds `: ` or starts with a symbol"


def _fault(event: Any, message: str, hint: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark, note=hint)


class _Builder:
    """Builds from the parser's events: a tree of nodes would take ten times the memory."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._next: Callable[[], Any] = CSafeLoader(text).get_event
        self._number_signs = {found.start() for found in re.finditer(r" #\d", text)}
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's value, size and depth."""
        self._values = 0
        self._size = 0
        self._aliased = 0
        self._deepest = 0
        self._plain: dict[str, Any] = {}

    def document(self) -> Any:
        found: list[Any] = []
        while type(event := self._next()) is not yaml.StreamEndEvent:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) != "":
                if found:
                    raise _fault(event, "the file holds a second document", "put each in a file of its own")
                found.append(value)
        return found[0] if found else None

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._scalar(event) if type(event) is ScalarEvent else self._collection(event, depth + 1)
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        name, event.anchor = event.anchor, None
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._value(event, depth)
        self._anchors[name] = value, self._size - size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        self._size += len(text)
        if event.implicit[0]:
            if self._number_signs and event.end_mark.index in self._number_signs:
                hint = "put the text in quotes, or a space after the `#` if it is a comment"
                raise _fault(event, "YAML would drop all from the `#` on, as a comment", hint)
            if text not in self._plain:
                self._plain[text] = read_scalar(text)
            return self._plain[text]
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise _fault(event, f"unknown tag `{event.tag}`", "if it is text, put it in quotes")
        return text

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _fault(event, f"no anchor `&{event.anchor}` ends before this", "if it is text, put it in quotes")
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_CHARACTERS:
            raise _fault(event, f"aliases expand to more than {MAX_ALIASED_CHARACTERS:,} characters", "use fewer")
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _fault(event, f"nested more than {MAX_DEPTH} levels deep", "flatten it")
        self._deepest = max(self._deepest, depth)

    def _position(self, event: Any) -> int:
        """Called once for each key or item, so it counts them too."""
        self._size += _OVERHEAD_PER_VALUE
        self._values += 1
        if self._values > MAX_VALUES:
            raise _fault(event, f"the file has more than {MAX_VALUES:,} values", "move the tests to a `tests_file`")
        mark = event.start_mark
        position: int = mark.line << _COLUMN_BITS | mark.column
        return position

    def _collection(self, start: Any, depth: int) -> Block | Items:
        if depth > self._deepest:
            self._reach(start, depth)
        if type(start) is MappingStartEvent:
            return self._mapping(start, depth)
        items = Items()
        items.positions = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.positions.append(self._position(event))
            items.append(self._value(event, depth))
        return items

    def _between(self, first: Any, last: Any) -> str:
        return self._text[first.end_mark.index : last.end_mark.index]

    def _mapping(self, start: Any, depth: int) -> Block:
        block = Block()
        block.positions = []
        merged: list[Any] = []
        while type(event := self._next()) is not MappingEndEvent:
            if type(event) is not ScalarEvent:
                raise _fault(event, "a key must be plain text", "put quotes around text that starts with `{{`")
            key, value = sys.intern(event.value), self._value(following := self._next(), depth)
            if value == "" and start.flow_style and ":" not in self._between(event, following):
                hint = "inside `{ }`, put quotes around text that holds a comma or starts with `{{`"
                raise _fault(event, f"`{key}` is read as a key with no value", hint)
            if key == "<<" and event.implicit[0]:
                merged += (others := value if isinstance(value, list) else [value])
                if not all(isinstance(other, dict) for other in others):
                    raise _fault(event, "`<<` takes a mapping or a list of mappings", "write `<<: *anchor`")
            elif key in block:
                raise _fault(event, f"the key `{key}` appears twice", "remove one, or start a new item with `- `")
            else:
                block[key] = value
                block.positions.append(self._position(event))
        for other in merged:
            for (key, value), position in zip(other.items(), other.positions, strict=True):
                if key not in block:
                    block[key] = value
                    block.positions.append(position)
        return block
