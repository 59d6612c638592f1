"""How one case is told: its evidence, what was expected, and the answers."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence

from promptci.core.record import Answer, CaseResult, Grade, Record, SideResult
from promptci.core.sample import Sample
from promptci.reports.blocks import Block, FileLine, Line, Links, Name, Snippet, line, message, plain
from promptci.reports.diffs import answer_diff, changed_words, excerpt_snippet, snippet_lines
from promptci.reports.overview import KINDS, kind_of, side_names
from promptci.reports.text import one_line, quoted, visible
from promptci.support.strings import as_text, counted, cut_like, first_few, shorten

_OPEN_FAILURES = 5
_MOST_CHECKS = 6
_MOST_VARS = 3


def title(record: Record, case: CaseResult, with_model: bool, with_checks: bool = False) -> Line:
    # A removed test's line is on base, so a link to the head would mislead.
    place = quoted(case.path) if case.change == "removed" else FileLine(case.path, case.line)
    name = Name(case.name, KINDS[kind_of(case)].tone)
    return line(name, quoted(case.model) if with_model else "", place, *notes_on(record, case, with_checks))


def notes_on(record: Record, case: CaseResult, with_checks: bool = False) -> list[str]:
    """What to say of a case in one line. `with_checks` is for a failure whose details do not follow."""
    kind = kind_of(case)
    notes = [evidence(record, case) if case.gate == "cases" else ""]
    if kind == "regressed" and not case.confirmed:
        notes.append("not confirmed on its own")
    elif kind == "failed" and case.change:
        notes.append("new case")
    elif kind == "loosened":
        notes.append(f"would fail {_labels(case.loosened)}")
    elif kind in ("flaky", "still_failing", "known", "added", "unconfirmed") and (checks := failing_checks(case)):
        notes.append(f"fails {_labels(checks)}")
    elif kind in ("worse", "better", "missed"):
        notes += _row_notes(case)
    if with_checks and case.blocks and (checks := failing_checks(case)):
        notes.append(f"fails {_labels(checks)}")
    if kind == "undecided" or (kind == "added" and case.reason):
        notes.append(shorten(case.reason.strip().partition("\n")[0], 300))
    if case.known_failure is not None:
        further = " that now fails another check; a new reason accepts that too" if case.blocks else ""
        notes.append(f"known failure ({shorten(case.known_failure, 200)}){further}")
    if case.head and any(answer.sample.unmetered for answer in case.head.answers):
        notes.append("unmetered")
    return [note for note in notes if note]


def _row_notes(case: CaseResult) -> list[str]:
    answer, checks = telling_answers(case)[1], failing_checks(case)
    return [
        f"answered {quoted(answer_text(answer.sample), 40)}" if answer else "",
        f"fails {_labels(checks)}" if checks else "",
    ]


def _labels(checks: Sequence[str]) -> str:
    return first_few((quoted(check, 80) for check in checks), len(checks), 2)


def evidence(record: Record, case: CaseResult) -> str:
    """Such as "base passed 5/5, this PR 0/5"."""
    base, head = case.base, case.head
    if head is None or not head.total:
        return ""
    counts = (base.passed, base.total, head.passed, head.total) if base else (0, 0, head.passed, head.total)
    if case.evidence:
        # The check's own counts, since the case as a whole may have been failing on another one.
        check = max(case.evidence, key=lambda each: abs(each.base_passed - each.head_passed))
        if check.scores:
            return "failing already, and its score fell from {:.3g} to {:.3g}".format(*check.scores)
        counts = (check.base_passed, check.base_total, check.head_passed, check.head_total)
    base_name, head_name = side_names(record)
    if counts[1]:
        return f"{base_name} passed {counts[0]}/{counts[1]}, {head_name} {counts[2]}/{counts[3]}"
    if case.change in (None, "unchanged"):
        passed = sum(answer.status == "passed" for answer in head.answers)
        if len(head.answers) > 1:
            return f"passed {passed}/{len(head.answers)}"
        return f"{case.status}, from the cache" if case.change else ""
    return f"{'new check, ' if base and case.evidence else ''}{head_name} passed {counts[2]}/{counts[3]}"


def failing_checks(case: CaseResult) -> tuple[str, ...]:
    """The checks that the case's outcome rests on."""
    if case.evidence:
        return tuple(each.check for each in case.evidence)
    answer = _telling_answer(case.head, (), passing=False)
    return tuple(result.check for result in answer.checks if result.status == "failed") if answer else ()


def _telling_answer(side: SideResult | None, checks: Container[str], passing: bool) -> Answer | None:
    """The sample that shows the outcome, which need not be the first."""
    if side is None or not side.answers:
        return None
    if len(side.answers) == 1:
        return side.answers[0]

    def failures(answer: Answer) -> tuple[int, int]:
        failed = [result.check for result in answer.checks if result.status != "passed"]
        return sum(check in checks for check in failed), len(failed)

    return (min if passing else max)(side.answers, key=failures)


def telling_answers(case: CaseResult) -> tuple[Answer | None, Answer | None]:
    """The base's and the head's."""
    checks = {each.check for each in case.evidence}
    return (
        _telling_answer(case.base, checks, passing=case.change != "fixed"),
        _telling_answer(case.head, checks, passing=case.status == "passed" and case.change != "flaky"),
    )


def details(record: Record, case: CaseResult) -> Iterator[Block]:
    base, head = telling_answers(case)
    if case.reason and (case.cause or case.head):
        yield from message(case.reason)
    if head is None:
        return
    decisive = set(failing_checks(case))
    unmet = [result for result in head.checks if result.status != "passed" and not _is_reason(result, case)]
    unmet.sort(key=lambda result: result.check not in decisive)
    for result in unmet[:_MOST_CHECKS]:
        yield from _unmet(result, head.sample.text)
    if len(unmet) > _MOST_CHECKS:
        yield line(f"… and {counted(len(unmet) - _MOST_CHECKS, 'more check')}")
    if shown := [var for var in case.vars.items() if var != ("name", case.name)][:_MOST_VARS]:
        yield line(*(f"{shorten(name, 40)}: {quoted(as_text(value), 120)}" for name, value in shown))
    if head.sample.exchanges:
        base_name, head_name = side_names(record)
        calls = counted(len(head.sample.exchanges), "model call")
        before = base.sample.exchanges if base else None
        yield line(
            calls
            if before is None
            else f"{base_name} made {counted(len(before), 'model call')}, {head_name} {len(head.sample.exchanges)}"
        )
    if len(unmet) == 1 and excerpt_snippet(unmet[0].excerpt).is_diff:
        return  # A second diff of the same answer would only repeat the check's own.
    after = answer_text(head.sample)
    earlier = answer_text(base.sample) if base else after
    # A baseline keeps only the two ends of a long answer.
    if earlier != (compared := cut_like(earlier, after) if record.mode == "drift" else after):
        yield Snippet(answer_diff(earlier, compared))
    else:
        yield Snippet([(" ", after)])


def _is_reason(result: Grade, case: CaseResult) -> bool:
    return case.cause is not None and result.found == case.reason


def _unmet(result: Grade, answer: str) -> Iterator[Block]:
    expected = result.expected or f"{quoted(result.check)} {'failed' if result.status == 'failed' else 'has no grade'}"
    expected = one_line(expected, 300)
    yield from message(f"{expected}: {result.found}" if result.found else expected)
    # A short answer is about to be shown whole, so a part of it would add nothing.
    if result.excerpt and not (len(answer) < 200 and result.excerpt.strip("… \n") in answer):
        yield excerpt_snippet(result.excerpt)


def answer_text(sample: Sample, if_empty: str = "(empty answer)") -> str:
    return sample.with_calls if sample.with_calls.strip() else if_empty


def failure_text(record: Record, case: CaseResult) -> str:
    """Plain text for JUnit and annotations. The first line can stand alone."""
    lines = []
    for block in details(record, case):
        if isinstance(block, Snippet):
            lines += [f"{sign} {text}" for sign, text in snippet_lines(block, 200, 40)]
        elif isinstance(block, Line):
            lines.append(" · ".join(one_line(plain(span)) for span in block.spans))
    first, *rest = lines or [case.reason or case.status]
    counts = evidence(record, case)
    return visible("\n".join([f"{first} ({counts})" if counts else first, *rest]))


def same_failures(cases: Sequence[CaseResult], most: int) -> list[list[CaseResult]]:
    """Cases that fail the same checks, the worst first. If that makes too many groups, the same kinds of check."""
    failing = [(case, failing_checks(case)) for case in sorted(cases, key=_severity)]

    def grouped(key: Callable[[str], str]) -> list[list[CaseResult]]:
        groups = defaultdict(list)
        for case, checks in failing:
            groups[case.suite, case.change, frozenset(map(key, checks))].append(case)
        return sorted(groups.values(), key=lambda group: (not group[0].confirmed, -len(group)))

    exact = grouped(str)
    return exact if len(exact) <= most else grouped(lambda label: label.partition(":")[0])


def shown_in_full(cases: Sequence[CaseResult]) -> list[list[CaseResult]]:
    """The first case of each group stands for it. One change to the answers is one fault, whichever checks it fails."""
    faults: dict[object, list[CaseResult]] = {}
    for number, group in enumerate(same_failures(cases, _OPEN_FAILURES)[:_OPEN_FAILURES]):
        base, head = telling_answers(group[0])
        edit = changed_words(answer_text(base.sample), answer_text(head.sample)) if base and head else ()
        faults.setdefault(edit or number, []).extend(group)
    return list(faults.values())


def _severity(case: CaseResult) -> tuple[bool, float]:
    rates = (each.head_passed / each.head_total for each in case.evidence if each.head_total)
    return not case.confirmed, min(rates, default=0.0)


def reproduce(record: Record, case: CaseResult, links: Links) -> str:
    words = ["promptci", "drift" if record.mode == "candidate" else record.mode]
    if len(record.suites) > 1:
        words.append(f"./{case.suite}" if case.suite.startswith("-") else case.suite)
    if record.mode == "compare" and (base := links.base or (record.base and record.base.label)):
        words += ["--base", base]
    elif record.mode == "candidate":
        words += ["--candidate", case.model]
    if record.model:
        words += ["--model", record.model]
    # `-k` matches part of a name, so the longest part that can be typed will do.
    name = max(("".join(c if c.isprintable() else '"' for c in case.name[:100])).split('"'), key=len)
    if name:
        bare = re.fullmatch(r"[\w.:/-]+( [\w.:/-]+)*", name) and not {"and", "or", "not"}.intersection(name.split())
        words += ["-k", name if bare else f'"{name}"']
    return shlex.join(words)
