"""The HTML report: one file that works offline."""

from html import escape

from promptci.record import Record
from promptci.reports.terminal import terminal_report


def html_report(record: Record) -> str:
    return f"<!doctype html><meta charset=utf-8><pre>{escape(terminal_report(record, verbose=True, color=False))}</pre>"
