"""Write a record's reports, and choose the exit code."""

import os
import sys
from pathlib import Path
from typing import TextIO

import click

from promptci.cli.options import Outputs
from promptci.errors import UsageError
from promptci.record import Record, encode_record
from promptci.redaction import Redactor
from promptci.reports.terminal import problem_report, terminal_report

EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
EXIT_USAGE = 2


def wants_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def deliver(record: Record, outputs: Outputs) -> int:
    """Returns the exit code."""
    stream = sys.stderr if outputs.json else sys.stdout
    click.echo(terminal_report(record, verbose=outputs.verbose, color=wants_color(stream)), stream)
    if outputs.json:
        click.echo(encode_record(record))
    return EXIT_CODES[record.verdict]


def show_problems(error: UsageError) -> None:
    report = problem_report(error.problems, color=wants_color(sys.stderr))
    click.echo(Redactor(os.environ).text(report), err=True)
