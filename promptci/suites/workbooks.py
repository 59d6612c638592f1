"""Excel workbooks. Imported only when a suite names one."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, time
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from promptci.suites.tables import Record, Table
from promptci.support.limits import MAX_CELLS, MAX_FILE_BYTES, MAX_WORKBOOK_ELEMENTS
from promptci.support.problems import Invalid

_SAVE_AS_CSV = "save the sheet as CSV, or split it"
_MOST_ROWS = 1 << 20
"""Excel's own limit."""
_PLAIN_NUMBER = re.compile(r"(0+)(?:\.(0{1,30}))?(%?)")
"""Number formats such as `000`, `0.00` and `0%`."""
# Only a spreadsheet program works formulas out. Libraries that write workbooks leave the result empty.
_FORMULA_WITH_NO_RESULT = re.compile(rb'<c r="(\w+)"(?![^<>]* t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class _Sheet(Table):
    def __init__(self, path: str, title: str, records: list[Record], wanted: Collection[str]) -> None:
        self.title, self._rows = title, records
        super().__init__(path, "", wanted)

    def _records(self, delimiter: str, spaced: bool = False, strict: bool = True) -> Iterator[Record]:
        return iter(self._rows)


def read_workbook(path: str, content: bytes, wanted: Collection[str], notice: Callable[[str], None]) -> Table:
    """The first visible sheet of those whose header names the most variables."""
    try:
        _inspect(path, content)
        with warnings.catch_warnings(action="ignore"):  # They are about styles, charts and the like.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
            found = _visible_rows(path, book)
    except Invalid:
        raise
    except Exception:  # The library has no one error for a damaged file.
        hint = "save it again as `.xlsx` with no password, or as CSV"
        raise Invalid(f"`{path}` is damaged, locked, or not an Excel workbook", hint) from None
    sheets = [_Sheet(path, title, records, wanted) for title, records in found.items()]
    if not sheets:
        raise Invalid(f"`{path}` has no rows", "write a header, then one row for each test")
    sheet = max(sheets, key=lambda sheet: sheet.known)
    if len(sheets) > 1:
        notice(f"Of the {len(sheets)} sheets in {path}, only `{sheet.title}` is read.")
    return sheet


def _inspect(path: str, content: bytes) -> None:
    """A workbook is a zip file, so a small one can unpack to gigabytes. No part unpacks to more than it declares."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
            raise Invalid(f"`{path}` unpacks to more than {MAX_FILE_BYTES >> 20} MiB", _SAVE_AS_CSV)
        elements = 0
        for part in archive.infolist():
            with archive.open(part) as stream:
                xml = stream.read(part.file_size)
            if (elements := elements + xml.count(b"<") - xml.count(b"</")) > MAX_WORKBOOK_ELEMENTS:
                raise Invalid(f"`{path}` has more than {MAX_WORKBOOK_ELEMENTS:,} XML elements", _SAVE_AS_CSV)
            if formula := _FORMULA_WITH_NO_RESULT.search(xml):
                hint = "open it in a spreadsheet program, and save it"
                raise Invalid(f"`{path}` has no result for the formula in {formula[1].decode()}", hint)


def _visible_rows(path: str, book: Any) -> dict[str, list[Record]]:
    sheets: dict[str, list[Record]] = {}
    cells = characters = 0
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
        records, width = [], 0
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = [_as_shown(cell) for cell in row]
            characters += sum(map(len, texts))  # One stored text may fill any number of cells.
            if any(map(str.strip, texts)):
                records.append((number, texts))
                width = max(width, len(texts))
            else:
                cells += len(texts)
            if cells + width * len(records) > MAX_CELLS or number > _MOST_ROWS:
                raise Invalid(f"`{path}` has more than {MAX_CELLS:,} cells", "remove the unused rows and columns")
            if characters > MAX_FILE_BYTES:
                raise Invalid(f"`{path}` holds more than {MAX_FILE_BYTES:,} characters", "split it")
        if records:
            cells += width * len(records)
            sheets[sheet.title] = [(number, texts + [""] * (width - len(texts))) for number, texts in records]
    return sheets


def _as_shown(cell: Any) -> str:
    """As Excel would write it to a CSV file, but dates are in ISO form and numbers have no separator or currency."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value).replace("\r\n", "\n")
        case bool():
            return str(value).upper()
        case int() | float() if plain := _PLAIN_NUMBER.fullmatch(cell.number_format):
            whole, decimals, percent = plain.groups("")
            digits = f"{abs(value) * (100 if percent else 1):.{len(decimals)}f}"
            return "-" * (value < 0) + digits.zfill(len(whole) + len(decimals) + bool(decimals)) + percent
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case _:
            return str(value)
