"""Write a record's reports, and choose the exit code."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import click

from promptci.app.options import Outputs
from promptci.core.record import Record, encode_record
from promptci.reports.terminal import problem_report, terminal_report
from promptci.reports.text import json_for_log
from promptci.support.problems import FILE_HINT, Place, Problem, UsageError
from promptci.support.redaction import Redactor

EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
EXIT_USAGE = 2


def wants_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_reports(record: Record, outputs: Outputs) -> None:
    """One path that cannot be written does not stop the others."""
    problems = []
    for path, text in _reports(record, outputs):
        try:
            write_file(path, text)
        except OSError as error:
            problems.append(Problem(f"cannot write this report: {error.strerror}", FILE_HINT, Place(str(path))))
    if problems:
        raise UsageError(*problems)


def _reports(record: Record, outputs: Outputs) -> Iterator[tuple[Path, str]]:
    """Each format is imported only if it was asked for."""
    if outputs.junit:
        from promptci.reports.junit import junit_report

        yield outputs.junit, junit_report(record)
    if outputs.markdown:
        from promptci.reports.markdown import markdown_report

        yield outputs.markdown, markdown_report(record)
    if outputs.html:
        from promptci.reports.html import html_report

        yield outputs.html, html_report(record)


def deliver(record: Record, outputs: Outputs) -> int:
    """Returns the exit code. Files come last, so that a path that cannot be written does not lose the result."""
    stream = sys.stderr if outputs.json else sys.stdout
    width = os.get_terminal_size(stream.fileno()).columns if stream.isatty() else None
    _show(terminal_report(record, verbose=outputs.verbose, color=wants_color(stream), width=width), stream)
    if outputs.json:
        click.echo(json_for_log(encode_record(record)))
    write_reports(record, outputs)
    return 0 if record.planned_only and record.verdict != "fail" else EXIT_CODES[record.verdict]


def show_problems(error: UsageError) -> None:
    """Secrets go first: the report cuts long lines, and half a key would no longer be recognised."""
    problems = map(Redactor(os.environ).problem, error.problems)
    _show(problem_report(problems, color=wants_color(sys.stderr)), sys.stderr)


def _show(text: str, stream: TextIO) -> None:
    """A pipe on Windows, for one, cannot hold every character."""
    click.echo(text.encode(stream.encoding, "replace").decode(stream.encoding), stream)
