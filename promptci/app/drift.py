"""Run a drift check or try a candidate model. The command line and the action share this."""

import asyncio
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace as with_options
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from promptci.app.foreground import run_plan
from promptci.app.job import Job
from promptci.app.pinning import models_in_use, retirement_notices, review_models
from promptci.core.record import Record, Revision
from promptci.core.request import Model
from promptci.drift.baseline import (
    BASELINE_FILE,
    Baseline,
    Entry,
    baseline_of,
    decode_baseline,
    encode_baseline,
)
from promptci.drift.check import DriftCheck
from promptci.evaluation.pairing import pair_cases
from promptci.evaluation.plan import Plan
from promptci.providers.endpoints import resolve_model
from promptci.providers.lifecycle import listed
from promptci.providers.lifecycle_lookup import look_up
from promptci.suites.discovery import is_under
from promptci.support.formats import replace_file, require_replaceable
from promptci.support.problems import Invalid


class Outcome(Struct, frozen=True):
    record: Record
    moved_models: Sequence[str] = ()
    retiring: Sequence[str] = ()
    """The ids of the models that are near their end."""
    unasked: Sequence[str] = ()
    """The ids of those whose provider did not say."""
    baseline: Baseline | None = None
    """Set if the check recorded a case: the entries that it was given, brought up to date."""


def baseline_path(job: Job) -> Path:
    return job.root / (job.config.drift_baseline or BASELINE_FILE)


def plan_drift(job: Job, baseline: Path) -> Plan:
    """A program watches the whole repo by default, and writing its baseline must not count as editing it."""
    job.tree.paths = set(job.tree.paths) - {Path(os.path.relpath(baseline.resolve(), job.root)).as_posix()}
    return job.plan_head("drift")


def drift_with_file(job: Job, path: Path | None, update: bool) -> Record:
    name = str(path or job.config.drift_baseline or BASELINE_FILE)
    path = (path or baseline_path(job)).resolve()
    if path.exists() and not path.is_file():
        raise Invalid(f"the baseline `{name}` is not a plain file", "name a file that can be committed")
    plan = plan_drift(job, path)
    data = path.read_bytes() if path.exists() else b""
    if not data and not update:
        raise Invalid(f"there is no baseline in `{name}`", "record one with `promptci drift --update-baseline`")
    entries = decode_baseline(data, name).cases if data else ()
    if not update or job.options.dry_run:
        return check_drift(job, plan, entries, recording=update, anew=update).record

    require_replaceable(path)
    outcome = check_drift(job, plan, entries, recording=True, anew=True)
    if outcome.baseline:
        replace_file(path, encode_baseline(outcome.baseline))
    written = f"The baseline is in {name}." if outcome.baseline else f"Nothing was written to {name}."
    return replace(outcome.record, notices=(*outcome.record.notices, written))


def check_drift(
    job: Job, plan: Plan, entries: Sequence[Entry], *, recording: bool, anew: bool, alarms: Collection[str] = ()
) -> Outcome:
    """`recording` makes entries for the cases that have none, and with `anew` for all of them."""
    check = DriftCheck(plan, () if anew else entries, date.today(), recording=recording, alarms=alarms)
    record = run_plan(job, check.plan, check.make_trial)
    if estimate := record.planned_only and record.estimate:
        looks = check.looks_per_case
        estimate = replace(
            estimate,
            calls=round(estimate.calls * looks),
            programs=round(estimate.programs * looks),
            expected=estimate.expected * looks,
            worst_case=estimate.worst_case * looks,
        )
        return Outcome(replace(record, estimate=estimate))

    spare = check.without_case(entries)
    removed = [entry for entry in spare if _is_selected(job, entry)]
    baseline = None
    # An objection means that a suite gave no whole answer, which must not become the standard.
    if not record.objections and (new := check.new_entries()):
        unselected = [entry for entry in spare if not _is_selected(job, entry)]
        not_replaced = [entry for entry in entries if entry.key in check.cases]
        baseline = baseline_of([*unselected, *not_replaced, *check.matched.values(), *new])
    outcome = Outcome(job.finish(check.explain(record, removed)), check.moved_models(), baseline=baseline)
    return job.redactor.data(_with_retirements(job, plan, outcome))


def _with_retirements(job: Job, plan: Plan, outcome: Outcome) -> Outcome:
    """The providers' word on retirements takes the place of the table's."""
    record = outcome.record
    models = {*models_in_use(pair.case for pair in plan.pairs), *_called_by_programs(job, record)}
    from_table = {model: listed(model) for model in sorted(models, key=lambda model: model.id)}
    no_calls = job.options.replay or any(case.cause == "cancelled" for case in record.cases)
    lifecycles = from_table if no_calls else asyncio.run(look_up(from_table, job.environ))
    superseded = retirement_notices(from_table).values()
    notices = retirement_notices(lifecycles)
    return replace(
        outcome,
        record=replace(record, notices=(*notices.values(), *(old for old in record.notices if old not in superseded))),
        retiring=list(notices),
        unasked=[
            model.id for model, known in lifecycles.items() if known.source == "table" and model.id not in notices
        ],
    )


def _called_by_programs(job: Job, record: Record) -> Iterator[Model]:
    answers = (answer for case in record.cases if case.head for answer in case.head.answers)
    for name in {call.model for answer in answers for call in answer.sample.exchanges or ()}:
        with suppress(Invalid):
            yield resolve_model(name, job.config.endpoints)


def try_candidate(job: Job, candidate: str) -> Record:
    """A comparison whose head differs from its base in nothing but the model."""
    # As in any comparison, only the head has to be pinned.
    require_pinned, job.options = job.options.require_pinned, with_options(job.options, require_pinned=False)
    plan = job.plan_head("candidate")
    upgraded = {(case.suite, case.name): case for case in job.load_head(plan.suites, model=candidate).cases}
    pairs = [
        pair
        for current in (pair.case for pair in plan.pairs)
        if current.model and current.model_id != candidate
        for pair in pair_cases([current], [upgraded[current.suite, current.name]], {})
    ]
    if not pairs:
        hint = "name another model; a `command` chooses its own, so edit the program and use `promptci compare`"
        raise Invalid(f"no case has a model that `{candidate}` could replace", hint)
    notices = (*plan.notices, *review_models((pair.case for pair in pairs), job.tree, require_pinned))
    if left_out := len(plan.pairs) - len(pairs):
        notices += (f"Left out, as they run a command or use {candidate} already: {left_out:,} of the cases.",)
    current_models = ", ".join(sorted({pair.base.model_id for pair in pairs if pair.base}))
    plan = replace(
        plan,
        pairs=pairs,
        notices=tuple(dict.fromkeys(notices)),
        base=Revision(current_models),
        head=Revision(candidate),
    )
    return replace(run_plan(job, plan), prompt_changes=())


def _is_selected(job: Job, entry: Entry) -> bool:
    """Whether this run would have met the entry's case, if it still existed."""
    narrowed = job.options.keyword is not None or job.options.model is not None
    return not narrowed and any(is_under(entry.suite, path) for path in job.selection or ["."])
