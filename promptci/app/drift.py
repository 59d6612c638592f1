"""Run a drift check or try a candidate model. The command line and the action share this."""

import asyncio
import dataclasses
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from promptci.app.foreground import run_in_foreground
from promptci.app.pinning import models_in_use, retirement_notices
from promptci.app.planning import plan_candidates, plan_head
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.core.record import Record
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
from promptci.evaluation.plan import Plan
from promptci.providers.endpoints import resolve_model
from promptci.providers.lifecycle import listed
from promptci.providers.lifecycle_lookup import look_up
from promptci.suites.discovery import is_under
from promptci.support.formats import replace_file, require_replaceable
from promptci.support.problems import Invalid
from promptci.support.trees import FolderTree


class DriftOutcome(Struct, frozen=True):
    record: Record
    moved_models: Sequence[str] = ()
    retiring: Sequence[str] = ()
    """The ids of the models that are near their end."""
    unasked: Sequence[str] = ()
    """The ids of those whose provider did not say."""
    baseline: Baseline | None = None
    """Set if the check recorded a case: the entries that it was given, brought up to date."""


def baseline_path(repo: Repo) -> Path:
    return repo.root / (repo.config.drift_baseline or BASELINE_FILE)


def plan_drift(repo: Repo, baseline: Path) -> Plan:
    """A program watches the whole repo by default, and writing its baseline must not count as editing it."""
    path = Path(os.path.relpath(baseline.resolve(), repo.root)).as_posix()
    return plan_head(dataclasses.replace(repo, tree=FolderTree(repo.root, leaving_out=[path])), "drift")


def drift_with_file(repo: Repo, path: Path | None, update: bool) -> Record:
    name = str(path or repo.config.drift_baseline or BASELINE_FILE)
    path = (path or baseline_path(repo)).resolve()
    if path.exists() and not path.is_file():
        raise Invalid(f"the baseline `{name}` is not a plain file", "name a file that can be committed")
    plan = plan_drift(repo, path)
    data = path.read_bytes() if path.exists() else b""
    if not data and not update:
        raise Invalid(f"there is no baseline in `{name}`", "record one with `promptci drift --update-baseline`")
    entries = decode_baseline(data, name).cases if data else ()
    if not update or repo.options.dry_run:
        return check_drift(repo, plan, entries, recording=update, anew=update).record

    require_replaceable(path)
    outcome = check_drift(repo, plan, entries, recording=True, anew=True)
    if outcome.baseline:
        replace_file(path, encode_baseline(outcome.baseline))
    written = f"The baseline is in {name}." if outcome.baseline else f"Nothing was written to {name}."
    return replace(outcome.record, notices=(*outcome.record.notices, written))


def check_drift(
    repo: Repo, plan: Plan, entries: Sequence[Entry], *, recording: bool, anew: bool, alarms: Collection[str] = ()
) -> DriftOutcome:
    """`recording` makes entries for the cases that have none, and with `anew` for all of them."""
    check = DriftCheck(plan, () if anew else entries, date.today(), recording=recording, alarms=alarms)
    run = Run(repo, check.plan, make_trial=check.make_trial)
    results = run_in_foreground(run.results)
    if estimate := results.estimate:
        samples = check.samples_per_case
        estimate = replace(
            estimate,
            calls=round(estimate.calls * samples),
            programs=round(estimate.programs * samples),
            expected=estimate.expected * samples,
            worst_case=estimate.worst_case * samples,
        )
        return DriftOutcome(run.finish(replace(results, estimate=estimate)))

    spare = check.without_case(entries)
    removed = [entry for entry in spare if _is_selected(repo, entry)]
    record, baseline = run.finish(check.explain(results, removed)), None
    # An objection means that a suite gave no whole answer, which must not become the standard.
    if not record.objections and (new := check.new_entries()):
        unselected = [entry for entry in spare if not _is_selected(repo, entry)]
        not_replaced = [entry for entry in entries if entry.key in check.cases]
        baseline = baseline_of([*unselected, *not_replaced, *check.matched.values(), *new])
    outcome = DriftOutcome(record, check.moved_models(), baseline=baseline)
    return repo.redactor.data(_with_retirements(repo, plan, outcome))


def _with_retirements(repo: Repo, plan: Plan, outcome: DriftOutcome) -> DriftOutcome:
    """The providers' word on retirements takes the place of the table's."""
    record = outcome.record
    models = {*models_in_use(pair.case for pair in plan.pairs), *_called_by_programs(repo, record)}
    from_table = {model: listed(model) for model in sorted(models, key=lambda model: model.id)}
    no_calls = repo.options.replay or any(case.cause == "cancelled" for case in record.cases)
    lifecycles = from_table if no_calls else asyncio.run(look_up(from_table, repo.environ))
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


def _called_by_programs(repo: Repo, record: Record) -> Iterator[Model]:
    answers = (answer for case in record.cases if case.head for answer in case.head.answers)
    for name in {call.model for answer in answers for call in answer.sample.exchanges or ()}:
        with suppress(Invalid):
            yield resolve_model(name, repo.config.endpoints)


def try_candidates(repo: Repo, candidates: Sequence[str]) -> Record:
    return run_in_foreground(Run(repo, plan_candidates(repo, list(dict.fromkeys(candidates)))).record)


def _is_selected(repo: Repo, entry: Entry) -> bool:
    """Whether this run would have met the entry's case, if it still existed."""
    narrowed = repo.options.keyword is not None or repo.options.model is not None
    return not narrowed and any(is_under(entry.suite, path) for path in repo.selection or ["."])
