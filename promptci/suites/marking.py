"""Write `known_failure` into a suite or a dataset. The text is edited in place, so that no other byte changes."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import yaml

from promptci.suites.tables import Table, column_name
from promptci.support.problems import Invalid

_KEY = "known_failure"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_BREAK = re.compile(r"\r\n?|\n|\Z")
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

Reasons = Mapping[tuple[int, int], str]
"""By a test's line, and by how many tests start on that line before it."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def marked(path: str, content: bytes, reasons: Reasons, variables: Collection[str]) -> bytes:
    """`variables` are those of the tests, which show a table's header. Raises `Invalid`."""
    encoding, extension = _UTF_16.get(content[:2], "utf-8"), path.lower().rpartition(".")[2]
    whole = content.decode(encoding, "surrogateescape")
    text = whole.removeprefix("\ufeff")
    if extension in ("csv", "tsv", "txt"):
        edits = _in_table(Table(path, re.sub(r"\r\n?", "\n", text), variables), text, reasons)
    elif extension in ("jsonl", "ndjson"):
        edits = _in_json_lines(text, reasons)
    elif extension in ("yaml", "yml", "json"):
        edits = _in_yaml(text, reasons)
    else:
        raise Invalid(f"`{path}` is not a kind of file that promptci can edit", f"add `{_KEY}` to it yourself")
    pieces, done = [whole[: len(whole) - len(text)]], 0
    for edit in sorted(edits):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]]).encode(encoding, "surrogateescape")


def _in_yaml(text: str, reasons: Reasons) -> Iterator[_Edit]:
    root = _nodes(text)
    tests = _entry(root, "tests") or root
    seen: Counter[int] = Counter()
    for test in tests.value if isinstance(tests, yaml.SequenceNode) else ():
        line = test.start_mark.line + 1
        if isinstance(test, yaml.MappingNode) and test.value and (reason := reasons.get((line, seen[line]))):
            yield _in_mapping(text, test, reason)
        seen[line] += 1


def _in_json_lines(text: str, reasons: Reasons) -> Iterator[_Edit]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if reason := reasons.get((number, 0)):
            offset = line.start() + line[0].index("{")
            row = text[offset : line.end()].rstrip()
            if isinstance(test := _nodes(row), yaml.MappingNode) and test.value:
                edit = _in_mapping(row, test, reason)
                yield _Edit(offset + edit.start, offset + edit.end, edit.text)


def _nodes(text: str) -> yaml.Node | None:
    """Only their places are wanted. So what JSON may hold and YAML may not gives way to text of the same length."""
    try:
        node: yaml.Node | None = yaml.compose(re.sub(r"(?<=\\)u|[\x7f-\x9f\ud800-\udfff]", "n", text), yaml.CSafeLoader)
    except yaml.YAMLError:
        return None
    return node


def _entry(node: yaml.Node | None, name: str) -> yaml.Node | None:
    entries = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for key, value in entries if key.value == name), None)


def _in_mapping(text: str, test: yaml.MappingNode, reason: str) -> _Edit:
    quoted = json.dumps(reason, ensure_ascii=False)
    if old := _entry(test, _KEY):
        start = old.start_mark.index
        written = text[start : old.end_mark.index].rstrip()
        return _Edit(start, start + len(written), quoted if written or text[start - 1] == " " else f" {quoted}")
    key, value = test.value[0]
    start = key.start_mark.index
    if test.flow_style:
        return _Edit(start, start, f'"{_KEY}": {quoted}, ' if text[start] == '"' else f"{_KEY}: {quoted}, ")
    new_line = ("\r\n" if "\r\n" in text else "\n") + " " * key.start_mark.column
    if value.start_mark.line == value.end_mark.line == key.start_mark.line:
        end = next(_BREAK.finditer(text, start)).start()
        return _Edit(end, end, f"{new_line}{_KEY}: {quoted}")
    return _Edit(start, start, f"{_KEY}: {quoted}{new_line}")


def _in_table(table: Table, text: str, reasons: Reasons) -> Iterator[_Edit]:
    """A table with no such column gets it after its last named one, with a cell in every row."""
    header = table.header
    names = [column_name(cell) for cell in header.cells]
    last = max(index for index, name in enumerate(names) if name)
    gap = " " if last and all(cell.startswith(" ") for cell in header.cells[1 : last + 1]) else ""
    rows = {line for line, _ in table.rows(notice=lambda _: None)}
    for line, cells in _cells(text, header.delimiter, spaced=bool(gap)):
        reason = reasons.get((line, 0), "")
        if re.search(rf'["\r\n{re.escape(header.delimiter)}]', reason):
            reason = '"' + reason.replace('"', '""') + '"'
        if _KEY in names:
            if reason:
                column = names.index(_KEY)
                yield _Edit(*cells[column].span(), (gap if column else "") + reason)
        elif line in rows or (line >= header.line and len(cells) > last and cells[last][0].strip()):
            end = cells[last].end()
            yield _Edit(end, end, header.delimiter + gap + (reason if line in rows else _KEY))


def _cells(text: str, delimiter: str, spaced: bool) -> Iterator[tuple[int, list[re.Match[str]]]]:
    """Each row's line, and where its cells are."""
    cell = re.compile(rf'(?:{" *" * spaced}"(?:[^"]++|"")*+")?[^\r\n{re.escape(delimiter)}]*')
    line, position = 1, 0
    while position < len(text):
        cells = [next(cell.finditer(text, position))]
        while text.startswith(delimiter, cells[-1].end()):
            cells.append(next(cell.finditer(text, cells[-1].end() + 1)))
        yield line, cells
        end = next(_BREAK.finditer(text, cells[-1].end())).end()
        line, position = line + len(re.findall(r"\r\n?|\n", text[position:end])), end
