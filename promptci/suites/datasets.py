"""Dataset files, whose rows are tests. A new format is a function here, and an entry in `_FORMATS`."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from promptci.suites.files import Files
from promptci.suites.origins import Key
from promptci.suites.tables import Table
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_CELLS
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.values import as_typed

_FILLED_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_MENTION = re.compile(r"(?:\{\{-?|\{%-?\s*(?:if|elif|for [\w, ]+? in))\s*([^\W\d]\w*)")

Notice = Callable[[str], None]


class Row(Struct, frozen=True, gc=False):
    written: Any
    """In the form of an entry under `tests`."""
    path: str
    line: int = 0
    key: Key | None = None
    """Set, in place of `line`, for a test that is written in the suite itself."""


def mentioned_variables(text: str) -> set[str]:
    """A guess at the variables that any templates in `text` use. It only serves to find a table's header."""
    return set(_MENTION.findall(text))


def read_dataset(path: str, files: Files, wanted: Collection[str], notice: Notice) -> Iterator[Row]:
    """`wanted` holds the variables that the suite mentions."""
    extension = path.lower().rpartition(".")[2]
    if extension not in _FORMATS:
        hint = "save it as CSV UTF-8" if extension.startswith(("xls", "ods")) else "name it `.csv`, `.tsv` or `.jsonl`"
        raise Invalid(f"`{path}` is not CSV, TSV or JSON Lines", hint)
    rows = _FORMATS[extension](path, files, wanted, notice)
    if (first := next(rows, None)) is None:
        raise Invalid(f"`{path}` has no rows", "add one for each test")
    yield first
    yield from rows


def _as_test(columns: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": columns}
    # `name` stays a variable too, because a prompt may use `{{ name }}`.
    for key, value in (("name", columns.get("name")), ("known_failure", columns.pop("known_failure", None))):
        if value is not None and (text := str(as_typed(value)).strip()):
            test[key] = text
    return test


def _table(path: str, files: Files, wanted: Collection[str], notice: Notice) -> Iterator[Row]:
    table = Table(path, files.read_text(path), wanted)
    if table.title_lines:
        notice(f"The header of {path} is on line {table.title_lines + 1}. What is above it is skipped.")
    return (Row(_as_test(cells), path, line) for line, cells in table.rows())


def _json_lines(path: str, files: Files, wanted: Collection[str], notice: Notice) -> Iterator[Row]:
    text = files.read_text(path)
    line, position, values = 1, 0, 0
    for found in _FILLED_LINE.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        try:
            # Files that were joined together keep their byte-order marks.
            row = read_json(found[0].strip().removeprefix("\ufeff"), "this line")
            if not isinstance(row, dict):
                raise Invalid("this line is not a JSON object")
            if (values := values + len(row)) > MAX_CELLS:
                raise Invalid(f"the file has more than {MAX_CELLS:,} values", "remove the unused keys")
        except Invalid as fault:
            whole = found[0].strip().startswith("{") and found[0].strip().endswith("}")
            hint = fault.hint if whole else 'write one whole object on each line: {"name": "a", "question": "..."}'
            raise UsageError(Problem(fault.message, hint, Place(path, line, 1, found[0]))) from None
        is_test = "assert" in row or isinstance(row.get("vars"), dict)
        yield Row(row if is_test else _as_test(row), path, line)


_FORMATS = {"csv": _table, "tsv": _table, "jsonl": _json_lines, "ndjson": _json_lines}
