"""A suite's tests, from `tests` and from its datasets, each with the place where it is written."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from promptci.suites.files import Files
from promptci.suites.tables import Table
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_CELLS
from promptci.support.problems import Invalid, KeyPath, Place, Problem, UsageError
from promptci.support.values import as_typed

_FILLED_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)


class Row(Struct, frozen=True, gc=False):
    written: Any
    """In the form of an entry under `tests`."""
    path: str
    line: int
    at: KeyPath | None = None
    """Where it is in the suite. None for a dataset's row."""


def read_dataset(path: str, files: Files, wanted: Collection[str], notice: Callable[[str], None]) -> Iterator[Row]:
    kind = path.lower().rpartition(".")[2]
    if kind not in ("csv", "tsv", "jsonl", "ndjson"):
        hint = "save it as CSV UTF-8" if kind.startswith(("xls", "ods")) else "name it `.csv`, `.tsv` or `.jsonl`"
        raise Invalid(f"`{path}` is not CSV, TSV or JSON Lines", hint)
    text = files.text_once(path)
    if kind in ("csv", "tsv"):
        table = Table(path, text, wanted)
        if table.title_lines:
            notice(f"The header of {path} is on line {table.title_lines + 1}. What is above it is skipped.")
        rows: Iterator[Row] = (Row(_as_test(cells), path, line) for line, cells in table.rows())
    else:
        rows = _json_lines(path, text)
    if (first := next(rows, None)) is None:
        raise Invalid(f"`{path}` has no rows", "add one for each test")
    yield first
    yield from rows


def _as_test(columns: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": columns}
    # `name` stays a variable too, for the prompt that greets someone by it.
    for key, value in (("name", columns.get("name")), ("known_failure", columns.pop("known_failure", None))):
        if value is not None and (text := str(as_typed(value)).strip()):
            test[key] = text
    return test


def _json_lines(path: str, text: str) -> Iterator[Row]:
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
