"""The report for a terminal or a CI log."""

from collections.abc import Iterable

from promptci.errors import Problem
from promptci.record import Record


def terminal_report(record: Record, *, verbose: bool, color: bool) -> str:
    lines = [f"{case.change or case.status}: {case.suite}::{case.name} {case.reason}" for case in record.cases]
    return "\n".join([*lines, *record.notices, record.verdict])


def problem_report(problems: Iterable[Problem], *, color: bool) -> str:
    return "\n".join(f"error: {problem}" for problem in problems)
