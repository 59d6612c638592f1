"""Try each input limit just past its value, under a 1 GB memory cap: `python -m benchmarks.limits`."""

import io
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import openpyxl

from promptci.support import limits

MEMORY_CAP = 1 << 30
HEAD = "model: ollama/m\nprompt: '{{ q }}'\nassert: [is_json]\n"
ONE_TEST = HEAD + "tests:\n  - vars:\n      q: "
DATASET = HEAD + "tests_file: rows.csv\n"


def _suite(text: str, **others: str | bytes) -> dict[str, str | bytes]:
    return {"s.promptci.yaml": text, **{name.replace("_", "."): content for name, content in others.items()}}


def _rows(count: int) -> str:
    return "q\n" + "".join(f"question {number}\n" for number in range(count))


def _doubling_aliases() -> str:
    levels = limits.MAX_ALIASED_CHARACTERS.bit_length()
    return "x-0: &a0 x\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels)) + ONE_TEST + "hi"


def _long_prompts() -> dict[str, str | bytes]:
    size = 100_000
    suite = DATASET.replace("{{ q }}", "x" * size + "{{ q }}")
    return _suite(suite, rows_csv=_rows(limits.MAX_SUITE_CHARACTERS // size))


def _workbook(rows: Iterable[str]) -> dict[str, str | bytes]:
    """A sheet with a header and then this XML."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    sheet = "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name in set(old.namelist()) - {sheet}:
            new.writestr(name, old.read(name))
        with new.open(sheet, "w") as xml:
            xml.write(b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>')
            xml.write(b'<row><c t="inlineStr"><is><t>q</t></is></c></row>')
            xml.writelines(row.encode() for row in rows)
            xml.write(b"</sheetData></worksheet>")
    return _suite(HEAD + "tests_file: a.xlsx", a_xlsx=packed.getvalue())


PAST_THE_LIMIT: dict[str, tuple[Callable[[], dict[str, str | bytes]], str]] = {
    "file size": (lambda: _suite(DATASET, rows_csv="q" * (limits.MAX_FILE_BYTES + 1)), "is larger than"),
    "image size": (
        lambda: _suite(ONE_TEST + "hi\nimages: a.png", a_png=b"\x89PNG".ljust(limits.MAX_IMAGE_BYTES + 1)),
        "is larger than",
    ),
    "cases, CSV": (lambda: _suite(DATASET, rows_csv=_rows(limits.MAX_CASES + 1)), "cases"),
    "cases, JSON Lines": (
        lambda: _suite(HEAD + "tests_file: a.jsonl", a_jsonl='{"q": "hi"}\n' * (limits.MAX_CASES + 1)),
        "cases",
    ),
    "cases, YAML": (lambda: _suite(HEAD + "tests:\n" + "  - vars: {q: hi}\n" * (limits.MAX_CASES + 1)), "cases"),
    "nesting": (lambda: _suite(ONE_TEST + "[" * (limits.MAX_DEPTH - 3) + "]" * (limits.MAX_DEPTH - 3)), "levels deep"),
    "values, YAML": (lambda: _suite(ONE_TEST + "\n        - key: value" * (limits.MAX_VALUES // 2)), "values"),
    "cells": (
        lambda: _suite(
            DATASET,
            rows_csv="q" + "".join(f",c{n}" for n in range(99)) + ("\n1" + ",1" * 99) * (limits.MAX_CELLS // 100 + 1),
        ),
        "cells",
    ),
    "workbook, unpacked": (lambda: _workbook([" " * limits.MAX_FILE_BYTES] * 20), "unpacks to more than"),
    "workbook, elements": (lambda: _workbook(["<row>", "<c/>" * limits.MAX_WORKBOOK_ELEMENTS, "</row>"]), "elements"),
    "workbook, one long row": (
        lambda: _workbook(
            ["<row>", "<c/>" * (limits.MAX_WORKBOOK_ELEMENTS - 1000), "<c><v>1</v></c></row>"]
            + ["<row><c><v>1</v></c></row>"] * 2
        ),
        "cells",
    ),
    "workbook, far cells": (lambda: _workbook(['<row><c r="XFD2"><v>1</v></c></row>'] * 200), "cells"),
    "workbook, far rows": (lambda: _workbook(['<row r="99999999999"><c><v>1</v></c></row>']), "cells"),
    "cases, workbook": (lambda: _workbook(["<row><c><v>1</v></c></row>"] * (limits.MAX_CASES + 1)), "cases"),
    "cases, JSON": (
        lambda: _suite(HEAD + "tests_file: a.json", a_json="[" + '{"q": "hi"},' * limits.MAX_CASES + "{}]"),
        "cases",
    ),
    "a list in a cell": (
        lambda: _suite(
            DATASET.replace("{{ q }}", "{{ q | join }}"),
            rows_csv="q\n\"['a'" + ",1" * (limits.MAX_PYTHON_LIST_CHARACTERS // 2) + ']"',
        ),
        "characters",
    ),
    "aliases": (lambda: _suite(_doubling_aliases()), "aliases expand"),
    "one prompt": (lambda: _suite(ONE_TEST + "x" * (limits.MAX_RENDERED_CHARACTERS + 1)), "a template gives more"),
    "one prompt, from a loop": (
        lambda: _suite(ONE_TEST.replace("{{ q }}", "{% for i in range(99999) %}{{ q }}{% endfor %}") + "x" * 100),
        "a template gives more",
    ),
    "all prompts": (_long_prompts, "characters in all"),
}
"""The files that pass each limit, and words of the refusal."""


def write_files(folder: Path, files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def main() -> None:
    for name, (files, words) in PAST_THE_LIMIT.items():
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), files())
            started = time.monotonic()
            done = subprocess.run(
                [sys.executable, "-m", "promptci", "check"],
                cwd=folder,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
            )
            if done.returncode != 2 or words not in done.stderr:
                sys.exit(f"{name}: not refused as expected (exit {done.returncode})\n{done.stderr[-2000:]}")
            print(f"{name}: refused in {time.monotonic() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
