"""The two ways to get a record: finish a run's results, or read one that was saved."""

from pathlib import Path

from msgspec.structs import replace

from promptci.app.untested import with_untested_settled
from promptci.core.record import RECORD_VERSION, CaseResult, Record, Results
from promptci.evaluation.answer_changes import answer_changes
from promptci.evaluation.summary import summarize
from promptci.evaluation.verdict import Policy, conclude
from promptci.support.formats import Damaged, decode_versioned, is_deeper
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.redaction import Redactor

_DEEPEST = 200
"""More than a suite may hold. Data that only just decodes would overflow the stack as it is shown."""


def finish(results: Results, policy: Policy, redactor: Redactor) -> Record:
    """Draw the verdict, and remove the secrets."""
    return _with_answer_changes(redactor.data(conclude(with_untested_settled(results), policy)))


def _with_answer_changes(record: Record) -> Record:
    return replace(record, summary=replace(record.summary, answers=answer_changes(record)))


def _free_form(case: CaseResult) -> list[object]:
    return [case.vars, *(answer.sample.reply for side in (case.base, case.head) if side for answer in side.answers)]


def read_record(path: Path) -> Record:
    """Its summary is worked out again: an older record has none, and a fork's need not agree with its cases."""
    try:
        record = decode_versioned(path.read_bytes(), Record, RECORD_VERSION, "this record")
        if any(is_deeper(data, _DEEPEST) for case in record.cases for data in _free_form(case)):
            raise Damaged("it is nested too deeply")
        return _with_answer_changes(replace(record, summary=summarize(record)))
    except Damaged as damage:
        hint = "save one with `--json > record.json`"
        raise UsageError(Problem(f"this is not a promptci record: {damage}", hint, Place(str(path)))) from None
    except Invalid as fault:
        raise fault.placed(Place(str(path))) from None
