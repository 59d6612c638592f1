"""The errors and warnings that GitHub shows beside the lines of a pull request."""

from collections.abc import Iterable, Iterator
from itertools import islice

from promptci.core.record import Record
from promptci.github.workflow import Annotation
from promptci.reports.blame import finding
from promptci.reports.cases import failure_text
from promptci.reports.headline import headline
from promptci.reports.prompts import changed_line
from promptci.reports.text import visible
from promptci.support.problems import Place, Problem
from promptci.support.strings import counted, shorten

_SHOWN_PER_LEVEL = 10
_LONGEST_MESSAGE = 4000


def record_annotations(record: Record) -> list[Annotation]:
    if record.verdict == "pass":
        return []
    reasons = "\n".join([headline(record), *(objection.message for objection in record.objections)])
    return [
        _annotation("promptci", reasons),
        *islice(_failures(record), _SHOWN_PER_LEVEL - 1),
        *islice(_changed_prompts(record), _SHOWN_PER_LEVEL - 1),
    ]


def problem_annotations(problems: Iterable[Problem]) -> list[Annotation]:
    return [
        _annotation("promptci", f"{problem.message}\n{problem.hint}".strip(), problem.place)
        for problem in islice(problems, _SHOWN_PER_LEVEL)
    ]


def warning(message: str, title: str = "promptci", place: Place | None = None) -> Annotation:
    return _annotation(title, message, place).softened()


def _failures(record: Record) -> Iterator[Annotation]:
    for contract in record.contracts:
        if not contract.passed:
            yield _annotation(
                f"{contract.name}: contract broken", contract.message, Place(contract.path, contract.line)
            )
    for case in sorted(
        (case for case in record.cases if case.blocks), key=lambda case: (not case.blame, not case.confirmed)
    ):
        title = f"{case.name} {'regressed' if case.change == 'regressed' else 'failed'} on {case.model}"
        text, places = failure_text(record, case), [Place(case.path, case.line)]
        if case.blame and case.blame.edits:
            text = f"{': '.join(finding(case.blame))}.\n{text}"
            places = [Place(edit.path, edit.line) for edit in case.blame.edits]
        yield from (_annotation(title, text, place) for place in places)


def _changed_prompts(record: Record) -> Iterator[Annotation]:
    """After a regression, mark the changed prompts too: the reviewer sees those in the diff, but often not the test."""
    fallen = record.broad_drop or any(board.blocks for board in record.summary.scoreboards)
    if fallen or any(case.change == "regressed" for case in record.cases):
        blamed = {edit.path for case in record.cases if case.blame for edit in case.blame.edits}
        for change in (change for change in record.prompt_changes if change.path not in blamed):
            message = f"This change reaches {counted(change.cases, 'case')}. In all: {headline(record)}."
            yield warning(message, f"Changed {change.role}", Place(change.path, changed_line(change, record.suites)))


def _annotation(title: str, message: str, place: Place | None = None) -> Annotation:
    place = place and Place(visible(place.path), place.line, place.column)
    return Annotation("error", shorten(visible(title), 200), shorten(visible(message), _LONGEST_MESSAGE), place)
