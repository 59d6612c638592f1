"""`promptci accept`: mark the tests that now block as known failures."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from promptci.app.foreground import run_in_foreground
from promptci.app.planning import plan_against, plan_head
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.checks.stored.paths import writable
from promptci.core.case import Case
from promptci.core.record import CaseResult, Record
from promptci.reports.cases import failing_checks
from promptci.reports.headline import headline
from promptci.suites.marking import marked
from promptci.support.formats import replace_file
from promptci.support.problems import Invalid, UsageError
from promptci.support.strings import counted, first_few
from promptci.support.trees import EditedTree

_MOST_CHECKS = 3

Spot = tuple[str, int, int]
"""A test's file, its line, and how many tests start on that line before it."""


def accept(repo: Repo, base: str | None, reason: str | None) -> tuple[Record, list[str]]:
    """The run that found the failures, and what to tell the user. No file is written unless all of them can be."""
    if reason is not None and not reason.strip():
        raise Invalid("the reason is empty", "say why these tests may fail, or leave out --reason")
    plan = dataclasses.replace(plan_against(repo, base) if base else plan_head(repo), proves_all=True)
    cases = repo.load_suites(plan.suites).cases  # With those that -k leaves out.
    record = run_in_foreground(Run(repo, plan).record)
    spots = _spots(cases)
    reasons = {
        spots[pair.case.suite, pair.case.name]: reason or _reason_for(result)
        for pair, result in zip(plan.pairs, record.cases, strict=True)
        if result.blocks
    }
    by_file: dict[str, dict[tuple[int, int], str]] = defaultdict(dict)
    for (path, line, before), why in reasons.items():
        by_file[path][line, before] = why
    variables = {name for case in cases for name in case.vars}
    contents = {path: marked(path, repo.tree.read(path), marks, variables) for path, marks in by_file.items()}
    wanted = [(*_content(case), reasons.get(spots[case.suite, case.name], case.known_failure)) for case in cases]
    if contents and _read_back(repo, plan.suites, contents) != wanted:
        hint = "add `known_failure` yourself; a YAML anchor, or a reason that reads as `no`, can cause this"
        raise Invalid(f"the marks would not read back as meant, so nothing was written to {', '.join(contents)}", hint)
    for file, content in [(writable(repo.tree, path), content) for path, content in contents.items()]:
        mode = file.stat().st_mode
        replace_file(file, content)
        file.chmod(mode)
    said = [f"Marked {counted(len(marks), 'test')} in {path} as known to fail." for path, marks in by_file.items()]
    return record, [*(said or ["No test blocks on its own, so nothing was marked."]), *_left_over(record)]


def _spots(cases: Sequence[Case]) -> dict[tuple[str, str], Spot]:
    """By suite and name. A test on several models has one spot."""
    seen: Counter[tuple[str, str, int]] = Counter()
    spots = {}
    for case in cases:
        if (case.suite, case.name) not in spots:
            spots[case.suite, case.name] = case.path, case.line, seen[case.suite, case.path, case.line]
            seen[case.suite, case.path, case.line] += 1
    return spots


def _reason_for(result: CaseResult) -> str:
    checks = list(dict.fromkeys(failing_checks(result)))
    return f"fails {first_few(checks, len(checks), _MOST_CHECKS)}".strip()


def _content(case: Case) -> tuple[object, ...]:
    return case.vars, case.target.question, [check.identity for check in case.assertions]


def _read_back(repo: Repo, suites: Sequence[str], contents: Mapping[str, bytes]) -> list[tuple[object, ...]]:
    with suppress(UsageError):
        edited = dataclasses.replace(repo, tree=EditedTree(repo.tree, contents)).load_suites(suites)
        return [(*_content(case), case.known_failure) for case in edited.cases]
    return []


def _left_over(record: Record) -> Iterator[str]:
    if undecided := [case for case in record.cases if case.cause and not case.blocks]:
        yield f"Undecided, and so not marked: {counted(len(undecided), 'case')}. {undecided[0].reason}"
    elif record.verdict != "pass" and not any(case.blocks for case in record.cases):
        yield f"No mark can accept this: {headline(record)}."
