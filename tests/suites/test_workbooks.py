import io
from datetime import date

import openpyxl
import pytest


def workbook(*rows, formats=None, cover=False):
    book = openpyxl.Workbook()
    if cover:
        book.active.append(["Read me first"])
    sheet = book.create_sheet("Rows") if cover else book.active
    for row in rows:
        sheet.append(row)
    for cell, form in (formats or {}).items():
        sheet[cell].number_format = form
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        ("two\nlines é", "General", "two\nlines é"),
        (7, "General", "7"),
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (-0.25, "0%", "-25%"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (date(2026, 1, 5), "dd/mm/yyyy", "2026-01-05"),
    ],
)
def test_a_cell_arrives_as_it_is_shown(author, repo, value, form, text):
    repo.write("rows.xlsx", workbook(["Q", "note"], [value], formats={"A2": form}))
    author.write(tests_file="rows.xlsx")
    assert author.prompts() == [text]


def test_the_sheet_and_the_header_are_found_and_named(author, repo):
    repo.write("rows.xlsx", workbook(["Tickets"], [], [None, "name", "q"], [None, "a", "hi"], cover=True))
    author.write(tests_file="rows.xlsx")
    result = author.run()
    assert (result.cases["a"]["line"], result.cases["a"]["vars"]["q"]) == (4, "hi")
    assert "Of the 2 sheets in rows.xlsx, only `Rows` is read." in result.record["notices"]


def test_a_formula_that_was_never_worked_out_is_not_an_empty_cell(author, repo):
    repo.write("rows.xlsx", workbook(["name", "q"], ["a", "=1+1"]))
    author.write(tests_file="rows.xlsx")
    assert "no result for the formula in B2" in author.refusal()
