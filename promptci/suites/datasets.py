"""Dataset files, whose rows are tests. A new format is a function here, and an entry in `_FORMATS`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec import Struct

from promptci.suites.files import Files
from promptci.suites.origins import Key
from promptci.suites.promptfoo_checks import checks_in_columns
from promptci.suites.tables import FENCE, FENCED, Table
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_CELLS
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.values import as_typed
from promptci.support.yaml_reader import Document

_FILLED_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_MENTION = re.compile(r"(?:\{\{-?\s*|\{%-?\s*(?:if|elif|for [\w, ]+? in)\s*|\{(?=\w+[}.[]))([^\W\d]\w*)")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]')
_OBJECT_ON_EACH_LINE = re.compile(r"\s*+\{.*\}[ \t]*\n\s*+\{")
_ROWS = 'write a list with a mapping for each test: [{"question": "..."}]'

Rows = Iterator[tuple[int, Any]]
"""Each with its line."""


class Row(Struct, frozen=True, gc=False):
    written: Any
    """In the form of an entry under `tests`."""
    path: str
    line: int = 0
    key: Key | None = None
    """Set, in place of `line`, for a test that is written in the suite itself."""
    from_columns: bool = False


def mentioned_variables(text: str) -> set[str]:
    """A guess at the variables that any templates in `text` use. It only serves to find a table's header."""
    return set(_MENTION.findall(text))


def read_dataset(path: str, files: Files, wanted: Collection[str]) -> Iterator[Row]:
    """`wanted` holds the variables that the suite mentions."""
    extension = path.lower().rpartition(".")[2]
    if extension not in _FORMATS:
        hint = f"save it as one of: {', '.join(f'.{known}' for known in _FORMATS)}"
        raise Invalid(f"`{path}` is in no format that is read as a dataset", hint)
    read, line = _FORMATS[extension], 0
    for line, row in read(path, files, wanted):
        try:
            if not isinstance(row, dict):
                raise Invalid("this row is not a mapping of names to values", _ROWS)
            is_test = read in (_json, _yaml) and ("assert" in row or isinstance(row.get("vars"), dict))
            yield Row(row if is_test else _as_test(row), path, line, from_columns=not is_test)
        except Invalid as fault:
            raise fault.placed(Place(path, line, 1)) from None
    if not line:
        raise Invalid(f"`{path}` has no rows", "add one for each test")


def drop_repeated_names(rows: Iterable[Row]) -> None:
    """A value that repeats in a `name` column, such as a customer's, is data and names no test."""
    named = [row for row in rows if isinstance(row.written, dict) and isinstance(row.written.get("name"), str)]
    counts = Counter(row.written["name"] for row in named)
    for row in named:
        if row.from_columns and counts[row.written["name"]] > 1:
            del row.written["name"]


def _as_test(columns: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": columns}
    # `name` stays a variable too, because a prompt may use `{{ name }}`.
    for key, value in (("name", columns.get("name")), ("known_failure", columns.pop("known_failure", None))):
        if value is not None and (text := str(as_typed(value)).strip()):
            test[key] = text
    if checks := checks_in_columns(columns):
        test["assert"] = checks
    return test


def _delimited(path: str, files: Files, wanted: Collection[str]) -> Rows:
    return Table(path, _unfenced(path, files), wanted).rows(files.notice)


def _workbook(path: str, files: Files, wanted: Collection[str]) -> Rows:
    from promptci.suites.workbooks import read_workbook

    return read_workbook(path, files.read_bytes(path), wanted, files.notice).rows(files.notice)


def _unfenced(path: str, files: Files) -> str:
    text = files.read_text(path)
    if (first := _FILLED_LINE.search(text)) and FENCE.fullmatch(first[0]):
        raise UsageError(Problem(*FENCED, Place(path, text.count("\n", 0, first.start()) + 1, 1, first[0])))
    return text


def _yaml(path: str, files: Files, wanted: Collection[str]) -> Rows:
    document = Document(path, _unfenced(path, files))
    keys, rows = _list_of_rows(document.data or [], path, files)
    return ((document.position((*keys, index))[0], row) for index, row in enumerate(rows))


def _json(path: str, files: Files, wanted: Collection[str]) -> Rows:
    """One value, or an object on each line. People use each extension for both."""
    text = _unfenced(path, files)
    named_lines = not path.lower().endswith(".json") and not text.lstrip().startswith("[")
    if named_lines or _OBJECT_ON_EACH_LINE.match(text):
        return _json_lines(path, text)
    keys, rows = _list_of_rows(read_json(text if text.strip() else "[]", f"`{path}`"), path, files)
    if not all(isinstance(row, dict) for row in rows):
        raise Invalid(f"a row of `{path}` is not a JSON object", _ROWS)
    return zip(_lines_of_objects(text, ["{", "["] if keys else ["["]), rows, strict=False)


def _list_of_rows(data: Any, path: str, files: Files) -> tuple[tuple[str, ...], list[Any]]:
    """The whole file, or its only list of mappings, as in `{"examples": [...]}`. Also gives the key of that list."""
    if isinstance(data, list):
        return (), data
    items = data.items() if isinstance(data, dict) else ()
    keys = [key for key, value in items if isinstance(value, list) and any(isinstance(row, dict) for row in value)]
    if len(keys) > 1:
        raise Invalid(f"both `{keys[0]}` and `{keys[1]}` in `{path}` hold rows", "give each a file of its own")
    if not keys:
        raise Invalid(f"`{path}` holds no list of rows", _ROWS)
    if len(data) > 1:
        files.notice(f"Of {path}, only `{keys[0]}` is read.")
    return (keys[0],), data[keys[0]]


def _lines_of_objects(text: str, inside: list[str]) -> Iterator[int]:
    """Where each object starts that is directly inside those brackets. Python's parser keeps no positions."""
    line, position = 1, 0
    brackets: list[str] = []
    for token in _JSON_TOKEN.finditer(text):
        if (mark := text[token.start()]) == "{" and brackets == inside:
            line, position = line + text.count("\n", position, token.start()), token.start()
            yield line
        if mark in "[{":
            brackets.append(mark)
        elif mark in "]}":
            brackets.pop()


def _json_lines(path: str, text: str) -> Rows:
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
        yield line, row


_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt"), _delimited),
    **dict.fromkeys(("json", "jsonl", "ndjson"), _json),
    **dict.fromkeys(("yaml", "yml"), _yaml),
    **dict.fromkeys(("xlsx", "xlsm"), _workbook),
}
