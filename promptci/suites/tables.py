"""CSV and TSV files, as people and spreadsheets save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from msgspec import Struct

from promptci.suites.rendering import plain_name
from promptci.support.limits import MAX_CELLS, MAX_FILE_BYTES
from promptci.support.problems import Place, Problem, UsageError
from promptci.support.strings import counted
from promptci.support.values import read_cell

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
FENCE = re.compile(r"\s*(```|~~~)[\w-]*\s*")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20
_QUOTING = 'put a cell that holds a delimiter, a quote or a line break in quotes, and double each quote in it: ""'

FENCED = "this line is a Markdown fence, which is not part of the data", "remove both fences, and any text outside them"

Record = tuple[int, list[str]]
"""A row's line and cells."""


def column_name(header: str) -> str:
    """`Ticket text` and `TICKET_TEXT` both give `ticket_text`. A name in camelCase is kept."""
    name = re.sub(r"[\s-]+", "_", header.strip())
    return name if name[:1].islower() and name.isalnum() else name.lower()


class _Header(Struct, frozen=True):
    delimiter: str
    line: int
    cells: list[str]
    known: int
    """How many of its cells name a variable that the suite uses."""
    titles: list[list[str]]
    """The rows above it."""


class Table:
    def __init__(self, path: str, text: str, wanted: Collection[str]) -> None:
        """`wanted` holds the variables that the suite mentions. They show which row is the header."""
        csv.field_size_limit(MAX_FILE_BYTES)
        self._path = path
        self._text = text
        self._wanted = set(map(plain_name, wanted))
        declared = _DECLARED.match(text)
        self._start = declared.end() if declared else 0
        usual = "\t" if path.lower().endswith((".tsv", ".txt")) else ","
        self.header = self._find_header(declared[1] if declared else usual + _DELIMITERS.replace(usual, ""))
        self._text = _without_spaces_after_quotes(text, self.header.delimiter)

    @property
    def known(self) -> int:
        """How many columns name a variable that the suite uses."""
        return self.header.known

    def rows(self, notice: Callable[[str], None]) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row with its line."""
        header = self.header
        if header.titles:
            notice(f"The header of {self._path} is on line {header.line}. What is above it is skipped.")
        names = [column_name(cell) for cell in header.cells]
        while names and not names[-1]:
            names.pop()
        unnamed = [index for index, name in enumerate(names) if not name]
        if len(set(filter(None, names))) < len(names) - len(unnamed):
            [(twice, _)] = Counter(filter(None, names)).most_common(1)
            raise self._error(header.line, f"two columns are named `{twice}`", "rename one")
        # In `a, b, c` the spaces belong to the delimiter. Anywhere else they belong to the cell.
        spaced = len(names) > 1 and all(cell.startswith(" ") for cell in header.cells[1 : len(names)])
        self._check_size(len(names))
        lines, sparse = [], []
        for line, cells in self._records(header.delimiter, spaced):
            if len(cells) == 1 and FENCE.fullmatch(cells[0]):
                raise self._error(line, *FENCED)
            if line <= header.line or cells == header.cells:
                continue
            if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                message = (
                    f"this row has {counted(len(cells), 'cell')}, and the header on line {header.line} has {len(names)}"
                )
                raise self._error(line, message, _QUOTING if len(cells) > len(names) else "fill it up, or remove it")
            row = dict(zip(names, map(read_cell, cells), strict=False))
            if unnamed:
                del row[""]  # A column with no name, such as pandas' index. No template can refer to it.
            lines.append(line)
            if cells[: len(names)].count("") * 2 >= len(names) > 2:
                sparse.append(line)
            yield line, row
        for line in sparse if len(sparse) < len(lines) and {*sparse} <= {lines[0], lines[-1]} else ():
            notice(f"Line {line} of {self._path} may hold units or totals, as it is half empty. It is read as a test.")

    def _check_size(self, width: int) -> None:
        """Refuses a file with too many cells before any row is built, so that the refusal is quick."""
        most_rows = MAX_CELLS // width + len(self.header.titles) + 1
        if self._text.count("\n") >= most_rows:
            for line, _ in islice(self._records(self.header.delimiter, strict=False), most_rows, None):
                raise self._error(line, f"the file has more than {MAX_CELLS:,} cells", "remove the unused columns")

    def _records(self, delimiter: str, spaced: bool = False, strict: bool = True) -> Iterator[Record]:
        """The rows that are not blank."""
        lines = (found[0] for found in _LINE.finditer(self._text, self._start))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)
        line = first = 2 if self._start else 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            cause = "never closes" if "end of data" in str(error) else "is followed by more text"
            raise self._error(line, f"a quoted cell in this row {cause}", _QUOTING) from None

    def _find_header(self, delimiters: str) -> _Header:
        candidates: list[_Header] = []
        # Where the header names a variable, it is the first row to do so: a later one is data.
        last_line = math.inf
        for delimiter in delimiters:
            titles: list[list[str]] = []
            for line, cells in islice(self._records(delimiter, strict=False), _MOST_TITLE_ROWS + 1):
                if line > last_line:
                    break
                known = len(self._wanted.intersection(plain_name(cell.partition(".")[0]) for cell in cells))
                header = _Header(delimiter, line, cells, known, titles)
                if not titles or known or _is_under_titles(header):
                    candidates.append(header)
                if known:
                    last_line = line
                titles = [*titles, cells]
        if not candidates:
            raise self._error(1, "the file is empty", "write a header, then one row for each test")
        candidates = [header for header in candidates if header.line <= last_line]
        return max(candidates, key=lambda header: (header.known, _width(header.cells)))

    def _error(self, line: int, message: str, hint: str) -> UsageError:
        source = next(islice(_LINE.finditer(self._text), line - 1, None), None)
        return UsageError(Problem(message, hint, Place(self._path, line, 1, source[0].rstrip("\n") if source else "")))


def _without_spaces_after_quotes(text: str, delimiter: str) -> str:
    """People type `"a" ,b`, which Python's reader either refuses or reads with the space in the cell."""
    edge = re.escape(delimiter) + r"\n"
    if not re.search(rf'" +(?![^{edge}])', text):
        return text
    return re.sub(rf'(?<![^{edge}])( *+"(?:[^"]++|"")*+") *+(?![^{edge}])', r"\1", text)


def _width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _is_under_titles(header: _Header) -> bool:
    """Whether a row that names no variable is still the header: it has plain names, and only titles are above it."""
    plain = all(column_name(cell).isidentifier() for cell in header.cells if cell.strip())
    lone = all(_width(title) == 1 and (len(title) > 1 or not title[0].isidentifier()) for title in header.titles)
    return plain and lone and _width(header.cells) > 1
